// The trace as the page uses it. `stats` is what `graphmill stats --json` prints.
// A series is a node or an edge, and an event is one run or transfer of it. Runs come first, and each kind is by start.

const OP_COLORS = ["#4f63d9", "#0f9d8f", "#9257d6", "#2391d1", "#5c9e31", "#c4579f"];
const OTHER_OP_COLOR = "#7c88a3";
const TRANSFER_COLOR = "#d98a0b";

const shortTask = (task) => task.replace(/^\/job:(\w+)\/task:/, "$1 ");

// Events come as one flat list of numbers.
function readEvents(numbers) {
  const names = ["series", "lane", "start", "duration", "bytes"];
  const count = numbers.length / names.length;
  const events = { count, isCritical: new Uint8Array(count) };
  names.forEach((name, offset) => {
    const column = (events[name] = new (offset < 2 ? Int32Array : Float64Array)(count));
    for (let event = 0; event < count; event++) column[event] = numbers[event * names.length + offset];
  });
  return events;
}

function readModel({ title, stats, events: numbers, path }) {
  const devices = new Map(stats.devices.map((device) => [device.name, device]));
  const devicesOfTask = new Map();
  for (const { task } of stats.devices) devicesOfTask.set(task, (devicesOfTask.get(task) ?? 0) + 1);
  for (const device of stats.devices) {
    const suffix = devicesOfTask.get(device.task) > 1 ? device.name.replace(/^.*\/device:/, " ") : "";
    device.label = shortTask(device.task) + suffix;
  }

  stats.ops.forEach((op, rank) => (op.color = OP_COLORS[rank] ?? OTHER_OP_COLOR));
  const colorOfOp = new Map(stats.ops.map((op) => [op.name, op.color]));
  for (const node of stats.nodes) {
    node.home = devices.get(node.device);
    node.place = node.home.label;
    node.color = colorOfOp.get(node.op);
  }
  for (const edge of stats.edges) {
    edge.sender = devices.get(edge.from);
    edge.home = devices.get(edge.to);
    edge.place = `${edge.sender.label} → ${edge.home.label}`;
    edge.color = TRANSFER_COLOR;
  }
  const series = stats.nodes.concat(stats.edges);
  for (const one of series) one.critical_ns = 0;
  for (const stage of stats.critical_path.stages) {
    stage.series = "node" in stage ? stats.nodes[stage.node] : stats.edges[stage.edge];
    stage.series.critical_ns = stage.time_ns;
  }

  const events = readEvents(numbers);
  for (const event of path) events.isCritical[event] = 1;
  return { title, stats, series, events, path, duration: Math.max(stats.duration_ns, 1) };
}
