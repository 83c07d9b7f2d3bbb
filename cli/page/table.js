// The searchable, sortable table. Only the first rows are in the document, however many there are.

const ROWS_AT_ONCE = 100;

const textColumn = (title, key) => ({ title, value: (row) => row[key] });
const numberColumn = (title, key, format) => ({ title, value: (row) => row[key], format });

// `covers` tells whether a row stands for a series of the timeline.
function tabsOf({ nodes, edges, ops, scopes }) {
  const time = numberColumn("Time", "time_ns", timeText);
  const mean = { title: "Mean", value: (row) => row.time_ns / row.count, format: timeText };
  const size = numberColumn("Size", "bytes", sizeText);
  const sums = (counted) => [numberColumn(counted, "count", countText), time, mean, size];
  const critical = numberColumn("On critical path", "critical_ns", (nanos) => (nanos ? timeText(nanos) : ""));
  const isSame = (row, series) => row === series;
  const isInScope = ({ name }, series) =>
    !series.sender && (name ? series.name.startsWith(`${name}/`) : !series.name.includes("/"));
  const nodeNames = [textColumn("Node", "name"), textColumn("Op", "op"), textColumn("Device", "place")];
  return [
    { title: "Nodes", rows: nodes, covers: isSame,
      columns: [...nodeNames, textColumn("Outputs", "outputs"), ...sums("Runs"), critical] },
    { title: "Transfers", rows: edges, covers: isSame,
      columns: [textColumn("Tensor", "name"), textColumn("Route", "place"), ...sums("Transfers"), critical] },
    { title: "Ops", rows: ops, covers: (row, series) => row.name === series.op,
      columns: [textColumn("Op", "name"), ...sums("Runs")] },
    { title: "Name scopes", rows: scopes, covers: isInScope,
      columns: [textColumn("Name scope", "name"), ...sums("Runs")] },
  ].map((tab) => ({ ...tab, sortedBy: time, isDescending: true }));
}

class Table {
  constructor(model, timeline) {
    this.timeline = timeline;
    this.tabs = tabsOf(model.stats);
    this.tab = this.tabs[0];
    this.words = [];
    for (const tab of this.tabs) {
      tab.button = html("button", { type: "button", click: () => this.open(tab) }, tab.title);
      byId("tabs").append(tab.button);
    }
    byId("search").addEventListener("input", ({ target }) => this.search(target.value));
    byId("more-rows").addEventListener("click", () => this.addRows());
    this.open(this.tab);
  }

  open(tab) {
    this.tab = tab;
    for (const other of this.tabs) other.button.setAttribute("aria-pressed", other === tab);
    const { value } = tab.sortedBy;
    const sign = tab.isDescending ? -1 : 1;
    this.sorted = [...tab.rows].sort((a, b) => (value(a) < value(b) ? -sign : value(a) > value(b) ? sign : 0));
    byId("table").tHead.replaceChildren(html("tr", {}, ...tab.columns.map((column) => this.heading(column))));
    this.fill();
  }

  heading(column) {
    const { tab } = this;
    const sort = () => {
      tab.isDescending = column === tab.sortedBy ? !tab.isDescending : Boolean(column.format);
      tab.sortedBy = column;
      this.open(tab);
    };
    const order = column === tab.sortedBy ? { "aria-sort": tab.isDescending ? "descending" : "ascending" } : {};
    const button = html("button", { type: "button", click: sort }, column.title);
    return html("th", { class: column.format ? "number" : "", ...order }, button);
  }

  matches(row) {
    row.searched ??= [row.name, row.op, row.place, row.device, row.from, row.to].join(" ").toLowerCase();
    return this.words.every((word) => row.searched.includes(word));
  }

  search(query) {
    this.words = query.toLowerCase().split(/\s+/).filter(Boolean);
    this.timeline.highlight((series) => this.matches(series));
    this.fill();
  }

  fill() {
    this.found = this.words.length ? this.sorted.filter((row) => this.matches(row)) : this.sorted;
    byId("table").tBodies[0].replaceChildren();
    this.addRows();
  }

  addRows() {
    const body = byId("table").tBodies[0];
    body.append(...this.found.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map((row) => this.row(row)));
    byId("row-count").textContent = `${countText(body.rows.length)} of ${countText(this.found.length)} rows`;
    byId("more-rows").hidden = body.rows.length === this.found.length;
  }

  row(row) {
    const { columns, covers } = this.tab;
    const cells = columns.map(({ value, format }) =>
      format ? html("td", { class: "number" }, format(value(row))) : html("td", { title: value(row) }, value(row)));
    if (!row.name) cells[0].append(html("span", { class: "faint" }, "(none)"));
    if (row.color) cells[0].prepend(swatch(row.color));
    return html("tr", { click: () => this.timeline.reveal((series) => covers(row, series)) }, ...cells);
  }
}
