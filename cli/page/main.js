// The head of the page and the critical path, and then the start of it all.

const MOST_STAGES = 8;

const legendItem = (color, text) => html("li", {}, swatch(color), text);
const meterPart = (color, fraction) => html("span", { style: `background: ${color}; width: ${100 * fraction}%` });

function showHead({ title, stats }) {
  document.title = `${title} · graphmill stats`;
  byId("title").textContent = title;
  const figures = [
    ["Step", timeText(stats.duration_ns)],
    ["Devices", countText(stats.devices.length)],
    ["Nodes", countText(stats.nodes.length)],
    ["Runs", countText(stats.runs)],
    ["Transfers", countText(stats.transfers)],
    ["Sent", sizeText(stats.flows.reduce((bytes, flow) => bytes + flow.bytes, 0))],
  ];
  byId("figures").append(...figures.map(([name, text]) => html("div", {}, html("dt", {}, name), html("dd", {}, text))));
  byId("left-out").hidden = stats.runs_left_out === 0;
  byId("left-out").textContent =
    `The trace reached its bound: ${countText(stats.runs_left_out)} later runs are left out of all figures.`;
  byId("legend").append(
    ...stats.ops.slice(0, OP_COLORS.length).map((op) => legendItem(op.color, clipped(op.name, 24))),
    legendItem(TRANSFER_COLOR, "Transfer"),
    legendItem("var(--critical)", "Critical path"));
}

// The longest stages, in the order of the path.
function showPath({ stats, duration }, timeline) {
  const path = stats.critical_path;
  const colors = { computing: "var(--accent)", transferring: TRANSFER_COLOR, waiting: "var(--waiting)" };
  for (const [name, color] of Object.entries(colors)) {
    byId("path-legend").append(legendItem(color, `${timeText(path[`${name}_ns`])} ${name}`));
    byId("path-split").append(meterPart(color, path[`${name}_ns`] / duration));
  }
  const length = (stage) => stage.time_ns + stage.waited_ns;
  const longest = [...path.stages].sort((a, b) => length(b) - length(a)).slice(0, MOST_STAGES);
  for (const stage of path.stages.filter((stage) => longest.includes(stage))) {
    const { series } = stage;
    const what = series.sender ? sizeText(stage.bytes) : series.op;
    const note = `${stage.count > 1 ? `×${countText(stage.count)} · ` : ""}${series.place} · ${what}`;
    const full = length(longest[0]) || 1;
    const title = `${series.name}: took ${timeText(stage.time_ns)}, after waiting ${timeText(stage.waited_ns)}`;
    const button = html("button", { type: "button", title, click: () => timeline.reveal((other) => other === series) },
      html("span", {}, swatch(series.color), series.name, html("span", { class: "faint" }, note)),
      html("span", { class: "meter" },
        meterPart("var(--waiting)", stage.waited_ns / full), meterPart(series.color, stage.time_ns / full)),
      html("span", {}, timeText(length(stage))));
    byId("stages").append(html("li", {}, button));
  }
}

const model = readModel(JSON.parse(byId("data").textContent));
showHead(model);
const timeline = new Timeline(model);
showPath(model, timeline);
drawTasks(model);
new Table(model, timeline);
