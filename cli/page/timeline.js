// Zooming, panning and pointing in the timeline.

const MIN_SPAN = 20; // Nanoseconds.
const POINTER_REACH = 3; // Pixels.

class Timeline {
  constructor(model) {
    this.model = model;
    this.frame = byId("timeline");
    this.canvas = this.frame.querySelector("canvas");
    this.layout = layOut(model);
    this.painter = new Painter(this.canvas, model, this.layout);
    this.view = { start: 0, span: model.duration, scrolled: 0, hovered: null };
    this.canvas.parentElement.style.height = `${this.layout.height}px`;
    this.resize();
    this.showAll();
    this.listen();
  }

  listen() {
    const { canvas, frame } = this;
    new ResizeObserver(() => this.resize()).observe(frame);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.resize());
    byId("whole-step").addEventListener("click", () => this.showAll());
    frame.addEventListener("scroll", () => this.repaint());
    frame.addEventListener("keydown", (key) => this.onKey(key));
    canvas.addEventListener("wheel", (wheel) => this.onWheel(wheel), { passive: false });
    canvas.addEventListener("pointerdown", (pointer) => {
      canvas.setPointerCapture(pointer.pointerId);
      this.dragged = pointer;
    });
    canvas.addEventListener("lostpointercapture", () => (this.dragged = null));
    canvas.addEventListener("pointermove", (pointer) => (this.dragged ? this.drag(pointer) : this.hover(pointer)));
    canvas.addEventListener("pointerleave", () => this.hover(null));
    canvas.addEventListener("dblclick", (pointer) => {
      const found = this.eventAt(pointer);
      if (found) this.showEvents([found.event]);
    });
  }

  resize() {
    this.painter.resize(this.frame.clientWidth, this.frame.clientHeight);
    this.painter.paint(this.view);
  }

  repaint() {
    this.pendingFrame ||= requestAnimationFrame(() => {
      this.pendingFrame = 0;
      this.view.scrolled = this.frame.scrollTop;
      this.painter.paint(this.view);
    });
  }

  limitSpan(span) {
    return Math.min(Math.max(span, MIN_SPAN), this.model.duration);
  }

  show(start, span) {
    this.view.span = this.limitSpan(span);
    this.view.start = clamp(start, 0, this.model.duration - this.view.span);
    byId("range").value = `${timeText(this.view.span)} in view`;
    this.hover(null);
  }

  showAll() {
    this.highlight(null);
    this.show(0, this.model.duration);
  }

  showEvents(events) {
    const { start, duration } = this.model.events;
    const first = events.reduce((time, event) => Math.min(time, start[event]), Infinity);
    const last = events.reduce((time, event) => Math.max(time, start[event] + duration[event]), 0);
    const span = this.limitSpan(1.5 * (last - first));
    this.show((first + last - span) / 2, span);
  }

  // Dims the series that `isWanted` refuses, or none if it is null.
  highlight(isWanted) {
    this.model.series.forEach((series, index) => (this.painter.isDimmed[index] = isWanted && !isWanted(series)));
    this.repaint();
  }

  // Highlights some series, and brings their events into view.
  reveal(isWanted) {
    this.highlight(isWanted);
    const { series } = this.model.events;
    const events = [...series.keys()].filter((event) => !this.painter.isDimmed[series[event]]);
    if (events.length === 0) return;
    this.showEvents(events);
    this.frame.scrollTop = this.layout.rowOf[events[0]].top - this.frame.clientHeight / 2;
    this.frame.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  // `anchor` is the fraction of the width that stays in place.
  zoom(factor, anchor) {
    const span = this.limitSpan(this.view.span * factor);
    this.show(this.view.start + anchor * (this.view.span - span), span);
  }

  pan(pixels) {
    this.show(this.view.start + (pixels / this.painter.plotWidth) * this.view.span, this.view.span);
  }

  // Where the pointer is, as a fraction of the width.
  fractionAt(pointer) {
    return (pointer.clientX - this.canvas.getBoundingClientRect().left - GUTTER) / this.painter.plotWidth;
  }

  // Over the names of the devices, the wheel scrolls as usual. A pinch comes as a wheel with Ctrl, in smaller steps.
  onWheel(wheel) {
    const anchor = this.fractionAt(wheel);
    if (anchor < 0) return;
    wheel.preventDefault();
    if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) this.pan(wheel.deltaX);
    else this.zoom(Math.exp(wheel.deltaY * (wheel.ctrlKey ? 0.01 : 0.002)), anchor);
  }

  onKey({ code, ctrlKey, metaKey }) {
    if (ctrlKey || metaKey) return;
    if (code === "KeyW" || code === "KeyS") this.zoom(code === "KeyW" ? 0.8 : 1.25, 0.5);
    if (code === "KeyA" || code === "KeyD") this.pan(code === "KeyA" ? -80 : 80);
    if (code === "Escape") this.showAll();
  }

  drag(pointer) {
    this.frame.scrollTop += this.dragged.clientY - pointer.clientY;
    this.pan(this.dragged.clientX - pointer.clientX);
    this.dragged = pointer;
  }

  eventAt(pointer) {
    const y = pointer.clientY - this.canvas.getBoundingClientRect().top + this.view.scrolled;
    const row = this.layout.bands.flatMap((band) => band.rows).find((row) => y >= row.top && y <= row.top + row.height);
    if (!row || this.fractionAt(pointer) < 0) return null;
    const { start, duration } = this.model.events;
    const time = this.view.start + this.fractionAt(pointer) * this.view.span;
    let nearest = null;
    let reach = (POINTER_REACH / this.painter.plotWidth) * this.view.span;
    for (const event of row.events) {
      const distance = Math.max(start[event] - time, time - start[event] - duration[event], 0);
      if (distance <= reach) [nearest, reach] = [event, distance];
    }
    return nearest === null ? null : { event: nearest, row };
  }

  hover(pointer) {
    const tooltip = byId("tooltip");
    this.view.hovered = pointer && this.eventAt(pointer);
    this.repaint();
    tooltip.hidden = !this.view.hovered;
    if (tooltip.hidden) return;
    tooltip.replaceChildren(...this.describe(this.view.hovered.event));
    const x = Math.min(pointer.clientX + 14, innerWidth - tooltip.offsetWidth - 20);
    const y = Math.min(pointer.clientY + 18, innerHeight - tooltip.offsetHeight - 8);
    tooltip.style.translate = `${x}px ${y}px`;
  }

  describe(event) {
    const { events } = this.model;
    const series = this.model.series[events.series[event]];
    const facts = [
      ["Op", series.op],
      [series.sender ? "Transfer" : "Device", series.place],
      ["Start", instantText(events.start[event], this.view.span / 1000)],
      ["Time", timeText(events.duration[event]) + (events.isCritical[event] ? ", on the critical path" : "")],
      ["Size", sizeText(events.bytes[event])],
      ["Inputs", series.inputs],
      [series.count > 1 ? "First outputs" : "Outputs", series.outputs],
    ].filter(([, value]) => value);
    return [
      html("strong", {}, swatch(series.color), clipped(series.name, 300)),
      html("dl", {}, ...facts.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, clipped(value, 300))])),
    ];
  }
}
