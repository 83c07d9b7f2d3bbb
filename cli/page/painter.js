// Draws the timeline. Each row is first reduced to one colour for each pixel, so a frame costs a few operations for
// each event and a fixed number of calls to the canvas, however many events share a pixel.

const GUTTER = 150;
const MARGIN = 16;
const RULER_HEIGHT = 26;
const BAND_PADDING = 8;
const MIN_BAND_HEIGHT = 52;
const MARK_HEIGHT = 2;
const RUN_ROWS = { height: 20, most: 8 }; // Lanes past the last row share it.
const TRANSFER_ROWS = { height: 12, most: 3 };
const MOST_ARROWS = 150;
const MIN_LABEL_WIDTH = 36;

// A band for the critical path and one for each device, each with rows of events.
function layOut({ stats, series, events, path }) {
  const lanes = new Map(stats.devices.map((device) => [device, { runs: [], transfers: [] }]));
  const rowOf = new Array(events.count);
  for (let event = 0; event < events.count; event++) {
    const { home, sender } = series[events.series[event]];
    const [kind, rows] = sender ? [TRANSFER_ROWS, lanes.get(home).transfers] : [RUN_ROWS, lanes.get(home).runs];
    rowOf[event] = rows[Math.min(events.lane[event], kind.most - 1)] ??= { height: kind.height, events: [] };
    rowOf[event].events.push(event);
  }

  const pathRow = { height: RUN_ROWS.height, events: path };
  const bands = [{ label: "Critical path", rows: [pathRow] }];
  for (const [device, { runs, transfers }] of lanes) {
    const memory = device.peak_bytes ? ` · ${sizeText(device.peak_bytes)}` : "";
    const note = `${percentText(device.busy_ns / (stats.duration_ns || 1))} busy${memory}`;
    bands.push({ device, label: device.label, note, rows: [...runs, ...transfers] });
  }
  let y = RULER_HEIGHT;
  for (const band of bands) {
    band.top = y;
    y += BAND_PADDING;
    for (const row of band.rows) {
      row.top = y;
      y += row.height + MARK_HEIGHT + 2;
    }
    y = band.bottom = Math.max(y + BAND_PADDING - 3, band.device ? band.top + MIN_BAND_HEIGHT : 0);
  }
  return { bands, pathRow, rowOf, bandOf: new Map(bands.map((band) => [band.device, band])), height: y };
}

// "#rrggbb" as the bytes of an ImageData, without alpha.
function packed(color) {
  const channel = (index) => parseInt(color.slice(1 + 2 * index, 3 + 2 * index), 16) << (8 * index);
  return channel(0) | channel(1) | channel(2);
}

class Painter {
  constructor(canvas, model, layout) {
    Object.assign(this, { canvas, model, layout });
    this.context = canvas.getContext("2d", { alpha: false });
    this.colors = Int32Array.from(model.series, (series) => packed(series.color));
    this.isDimmed = new Uint8Array(model.series.length);
  }

  // Also takes up the current colour scheme.
  resize(width, height) {
    Object.assign(this, { width, height, scale: devicePixelRatio });
    this.plotWidth = Math.max(width - GUTTER - MARGIN, 1);
    Object.assign(this.canvas, { width: width * this.scale, height: height * this.scale });
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });

    // Two lines of pixels for each row that can be on screen: its events, and the marks of the critical path.
    const columns = Math.ceil(this.plotWidth * this.scale);
    this.image = new ImageData(columns, 2 * Math.ceil(height / TRANSFER_ROWS.height + 2));
    this.pixels = new Int32Array(this.image.data.buffer);
    this.strips = Object.assign(document.createElement("canvas"), { width: columns, height: this.image.height });
    this.cover = new Float32Array(columns);
    this.largestPart = new Float32Array(columns);

    const style = getComputedStyle(this.canvas);
    const names = ["card", "stripe", "line", "text", "faint", "critical"];
    this.theme = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
    this.fontFamily = style.fontFamily;
  }

  x(time) {
    return GUTTER + ((time - this.view.start) / this.view.span) * this.plotWidth;
  }

  // `view` has the `start` and `span` of time to show, how far the rows are scrolled, and the `hovered` event.
  paint(view) {
    this.view = view;
    const { context, layout } = this;
    const isOnScreen = (top, bottom) => bottom > view.scrolled && top < view.scrolled + this.height;
    const bands = layout.bands.filter((band) => isOnScreen(band.top, band.bottom));
    const rows = bands.flatMap((band) => band.rows).filter((row) => isOnScreen(row.top, row.top + row.height));

    context.setTransform(this.scale, 0, 0, this.scale, 0, -Math.round(view.scrolled * this.scale));
    context.textBaseline = "middle";
    for (const band of bands) this.paintBand(band);
    context.save();
    context.beginPath();
    context.rect(GUTTER, 0, this.plotWidth, layout.height);
    context.clip();
    for (const tick of this.ticks().times) this.fill(this.theme.line, Math.round(this.x(tick)), 0, 1, layout.height);
    this.paintArrows();
    this.paintRows(rows);
    this.paintHovered();
    context.restore();
    this.paintRuler();
  }

  fill(color, x, y, width, height) {
    this.context.fillStyle = color;
    this.context.fillRect(x, y, width, height);
  }

  write(text, color, font, x, y) {
    this.context.font = `${font} ${this.fontFamily}`;
    this.context.fillStyle = color;
    this.context.fillText(text, x, y);
  }

  ticks() {
    const { start, span } = this.view;
    const least = Math.max((span * 110) / this.plotWidth, 1);
    const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(least))).find((step) => step >= least);
    const first = Math.ceil(start / step);
    const length = Math.floor((start + span) / step) - first + 1;
    return { step, times: Array.from({ length }, (_, index) => (first + index) * step) };
  }

  paintRuler() {
    const top = this.view.scrolled;
    const { step, times } = this.ticks();
    this.fill(this.theme.card, 0, top, this.width, RULER_HEIGHT);
    this.fill(this.theme.line, 0, top + RULER_HEIGHT - 1, this.width, 1);
    for (const tick of times) {
      const x = Math.round(this.x(tick));
      this.fill(this.theme.line, x, top + 6, 1, RULER_HEIGHT - 6);
      if (x < this.width - 60) this.write(instantText(tick, step), this.theme.faint, "11px", x + 5, top + 14);
    }
  }

  paintBand({ device, label, note, top, bottom }) {
    const { theme } = this;
    this.fill(device ? theme.card : theme.stripe, 0, top, this.width, bottom - top + 1);
    if (device) this.fill(theme.line, 0, top, this.width, 1);
    this.write(clipped(label, 18), device ? theme.text : theme.critical, "600 13px", MARGIN, top + 18);
    if (note) this.write(note, theme.faint, "11px", MARGIN, top + 36);
  }

  // Fills two lines of the image, and returns the events that are wide enough for a label. A pixel takes the colour of
  // the event that has most of it, and is paler the less of it is covered.
  rasterize(row, line) {
    const { pixels, cover, largestPart, colors, isDimmed } = this;
    const { series, start, duration, isCritical } = this.model.events;
    const columns = cover.length;
    const [body, marks] = [line * columns, (line + 1) * columns];
    const [origin, pixelsPerNano] = [this.view.start, columns / this.view.span];
    const mark = packed(this.theme.critical) | (255 << 24);
    const wide = [];
    let labelledTo = -Infinity;
    const paintedTo = [0, 0, 0]; // By plain, critical and dimmed events, so that overlapping ones cost nothing more.
    cover.fill(0);
    largestPart.fill(0);
    for (const event of row.events) {
      const left = (start[event] - origin) * pixelsPerNano;
      if (left > columns) break;
      let right = left + duration[event] * pixelsPerNano;
      if (right < 0) continue;
      const dimmed = isDimmed[series[event]];
      const isWide = Math.min(right, columns) - Math.max(left, 0) > MIN_LABEL_WIDTH * this.scale;
      if (isWide && !dimmed && left > labelledTo - 1) {
        wide.push(event);
        labelledTo = right;
      }
      if (right - left > 6) right -= 1; // A gap, to tell it from the next.
      const last = Math.min(Math.floor(right), columns - 1);
      const kind = dimmed ? 2 : isCritical[event];
      for (let column = Math.max(Math.min(Math.floor(left), last), paintedTo[kind]); column <= last; column++) {
        paintedTo[kind] = column;
        const part = Math.min(right, column + 1) - Math.max(left, column) + 1e-6;
        const weight = dimmed ? part * 1e-9 : part;
        cover[column] += dimmed ? 0 : part;
        if (weight > largestPart[column]) {
          largestPart[column] = weight;
          pixels[body + column] = colors[series[event]];
        }
        if (isCritical[event] && !dimmed) pixels[marks + column] = mark;
      }
    }
    for (let column = 0; column < columns; column++) {
      if (largestPart[column] === 0) continue;
      pixels[body + column] |= (cover[column] === 0 ? 36 : 110 + 145 * Math.min(cover[column], 1)) << 24;
    }
    return wide;
  }

  paintRows(rows) {
    const { context, strips } = this;
    this.pixels.fill(0);
    const labelled = rows.map((row, index) => this.rasterize(row, 2 * index));
    strips.getContext("2d").putImageData(this.image, 0, 0);
    context.imageSmoothingEnabled = false;
    const stretch = (line, top, height) =>
      context.drawImage(strips, 0, line, strips.width, 1, GUTTER, top, strips.width / this.scale, height);
    rows.forEach((row, index) => {
      stretch(2 * index, row.top, row.height);
      if (row !== this.layout.pathRow) stretch(2 * index + 1, row.top + row.height + 1, MARK_HEIGHT);
      this.paintLabels(row, labelled[index]);
    });
  }

  // The left and right of an event, kept near the screen.
  extent(event) {
    const { start, duration } = this.model.events;
    return [start[event], start[event] + duration[event]].map((time) => clamp(this.x(time), GUTTER - 2, this.width));
  }

  paintLabels(row, events) {
    const size = row.height === RUN_ROWS.height ? 11 : 9;
    for (const event of events) {
      const [left, right] = this.extent(event);
      const { name, sender } = this.model.series[this.model.events.series[event]];
      const text = sender ? `${name} · ${sizeText(this.model.events.bytes[event])}` : name;
      const room = Math.floor((Math.min(right, this.width - MARGIN) - left - 8) / (0.58 * size));
      this.write(clippedAtFront(text, room), "#fff", `500 ${size}px`, left + 6, row.top + row.height / 2 + 0.5);
    }
  }

  // From the sender to where each transfer ends. When there are too many to follow, only the hovered one is drawn.
  paintArrows() {
    const { events, stats } = this.model;
    const { start, span, hovered } = this.view;
    let visible = [];
    for (let event = stats.runs; event < events.count && visible.length <= MOST_ARROWS; event++) {
      if (events.start[event] > start + span) break;
      if (events.start[event] + events.duration[event] < start || this.isDimmed[events.series[event]]) continue;
      visible.push(event);
    }
    if (visible.length > MOST_ARROWS) visible = hovered?.event >= stats.runs ? [hovered.event] : [];
    for (const event of visible) this.paintArrow(event, event === hovered?.event);
    this.context.globalAlpha = 1;
  }

  paintArrow(event, isHovered) {
    const { context, layout } = this;
    const { series, start, duration, isCritical } = this.model.events;
    const [sender, row] = [layout.bandOf.get(this.model.series[series[event]].sender), layout.rowOf[event]];
    const down = row.top > sender.top ? 1 : -1;
    const [x0, x1] = [start[event], start[event] + duration[event]].map((time) => clamp(this.x(time), -1e5, 1e5));
    const y0 = sender.top + BAND_PADDING + (down > 0 ? RUN_ROWS.height : 0);
    const y1 = row.top + (down > 0 ? 0 : row.height);
    const [middle, neck] = [(y0 + y1) / 2, y1 - 5 * down];
    context.strokeStyle = context.fillStyle = isCritical[event] ? this.theme.critical : TRANSFER_COLOR;
    context.globalAlpha = isHovered ? 1 : isCritical[event] ? 0.8 : 0.45;
    context.lineWidth = isHovered ? 2 : 1;
    context.stroke(new Path2D(`M${x0} ${y0} C${x0} ${middle} ${x1} ${middle} ${x1} ${neck}`));
    context.fill(new Path2D(`M${x1} ${y1} L${x1 - 3} ${neck} h6`));
  }

  paintHovered() {
    if (!this.view.hovered) return;
    const { event, row } = this.view.hovered;
    const [left, right] = this.extent(event);
    this.context.strokeStyle = this.theme.text;
    this.context.lineWidth = 1.5;
    this.context.strokeRect(left, row.top, Math.max(right - left, 1), row.height);
  }
}
