// The picture of the tasks, in a ring, with an arrow for all that one sent to another.

const BOX = { width: 128, height: 54 };
const MOST_FLOWS_DRAWN = 500;
const MOST_FLOWS_LABELLED = 8;

function placeTasks(devices) {
  const tasks = new Map();
  for (const { task, busy_ns, runs } of devices) {
    const known = tasks.get(task) ?? { busy_ns: 0, runs: 0 };
    tasks.set(task, { name: task, busy_ns: Math.max(known.busy_ns, busy_ns), runs: known.runs + runs });
  }
  const radius = Math.max(1, tasks.size / 6);
  const firstAngle = tasks.size === 2 ? -Math.PI : -Math.PI / 2 - (tasks.size % 2 ? 0 : Math.PI / tasks.size);
  [...tasks.values()].forEach((task, index) => {
    const angle = firstAngle + (2 * Math.PI * index) / tasks.size;
    task.x = 250 * radius * Math.cos(angle);
    task.y = 112 * radius * Math.sin(angle);
  });
  return tasks;
}

// Where the line from the middle of a task to `point` leaves its box.
function borderToward(task, point) {
  const [dx, dy] = [point.x - task.x, point.y - task.y];
  const part = Math.min((BOX.width / 2 + 4) / Math.abs(dx), (BOX.height / 2 + 4) / Math.abs(dy));
  return { x: task.x + part * dx, y: task.y + part * dy };
}

// An arrow bends to its left, so that the two directions stay apart.
function drawFlow(flow, from, to, thickness, isLabelled) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const bend = {
    x: (from.x + to.x) / 2 + (36 * (to.y - from.y)) / length,
    y: (from.y + to.y) / 2 - (36 * (to.x - from.x)) / length,
  };
  const [tail, tip] = [borderToward(from, bend), borderToward(to, bend)];
  const angle = Math.atan2(tip.y - bend.y, tip.x - bend.x);
  const head = 7 + thickness;
  const neck = { x: tip.x - head * Math.cos(angle), y: tip.y - head * Math.sin(angle) };
  const middle = { x: (tail.x + 2 * bend.x + tip.x) / 4, y: (tail.y + 2 * bend.y + tip.y) / 4 };
  const amount = `${sizeText(flow.bytes)}, transfers: ${countText(flow.count)}`;
  return svg("g", { class: "flow" },
    svg("title", {}, `${flow.from} to ${flow.to}: ${amount}`),
    svg("path", { d: `M${tail.x} ${tail.y} Q${bend.x} ${bend.y} ${neck.x} ${neck.y}`, "stroke-width": thickness }),
    svg("polygon", {
      points: `0,0 ${-head},${0.55 * head} ${-head},${-0.55 * head}`,
      transform: `translate(${tip.x} ${tip.y}) rotate(${(180 * angle) / Math.PI})`,
    }),
    svg("text", middle, isLabelled ? sizeText(flow.bytes) : ""));
}

function drawTask(task, duration) {
  const meter = { x: 12 - BOX.width / 2, y: 15, height: 4, rx: 2, width: BOX.width - 24 };
  const busy = task.busy_ns / duration;
  return svg("g", { transform: `translate(${task.x} ${task.y})` },
    svg("title", {}, `${task.name}: ${countText(task.runs)} runs`),
    svg("rect", { class: "box", x: -BOX.width / 2, y: -BOX.height / 2, rx: 9, ...BOX }),
    svg("text", { class: "name", y: -13 }, clipped(shortTask(task.name), 16)),
    svg("text", { class: "faint", y: 3 }, `${percentText(busy)} busy`),
    svg("rect", { class: "track", ...meter }),
    svg("rect", { class: "busy", ...meter, width: meter.width * busy }));
}

function drawTasks({ stats, duration }) {
  const picture = byId("tasks");
  const tasks = placeTasks(stats.devices);
  const flows = stats.flows.filter((flow) => flow.from !== flow.to).slice(0, MOST_FLOWS_DRAWN);
  flows.forEach((flow, rank) => {
    const thickness = 1 + 6 * Math.sqrt(flow.bytes / (flows[0].bytes || 1));
    picture.prepend(drawFlow(flow, tasks.get(flow.from), tasks.get(flow.to), thickness, rank < MOST_FLOWS_LABELLED));
  });
  for (const task of tasks.values()) picture.append(drawTask(task, duration));

  const bounds = picture.getBBox();
  const [width, height] = [Math.max(bounds.width + 8, 660), Math.max(bounds.height + 8, 240)];
  const corner = [bounds.x + (bounds.width - width) / 2, bounds.y + (bounds.height - height) / 2];
  picture.setAttribute("viewBox", [...corner, width, height].join(" "));
}
