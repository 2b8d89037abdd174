// A lane for each speaker, and an overview of the whole recording, drawn on canvases.

const AXIS_HEIGHT = 22;
const BAR_HEIGHT = 24;
const HANDLE_PIXELS = 6;
const MIN_VIEW_SECONDS = 5;
const INITIAL_VIEW_SECONDS = 600;
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];
const ERROR_NAMES = { missed: "missed", false_alarm: "false alarm", confusion: "confused" };

class Timeline {
  // `callbacks` has onPick(time, row), onMove(row, start, end), onAdd(time, speaker) and findExportedSpeaker(name).
  constructor(duration, errors, callbacks) {
    Object.assign(this, {
      errors,
      callbacks,
      time: 0,
      selectedRow: null,
      start: 0,
      lanes: getElement("#lanes"),
      overview: getElement("#overview"),
    });
    this.duration = Math.max(duration, 1);
    this.span = Math.min(this.duration, INITIAL_VIEW_SECONDS);
    this.#addEventListeners();
    const redraw = () => this.setResult(this.result);
    new ResizeObserver(redraw).observe(this.overview);
    matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
  }

  setResult(result) {
    const style = getComputedStyle(this.lanes);
    this.getThemeColor = (name) => style.getPropertyValue(`--${name}`);
    this.laneHeight = parseFloat(style.getPropertyValue("--lane"));
    this.result = result;
    this.speakers = result.activeSpeakers;
    this.laneById = Object.fromEntries(this.speakers.map(({ id }, lane) => [id, lane]));
    this.#drawOverview();
    this.draw();
  }

  setView(start, span = this.span) {
    this.span = span;
    this.start = clamp(start, 0, this.duration - span);
    this.draw();
  }

  zoom(factor, around = this.#isVisible(this.time) ? this.time : this.start + this.span / 2) {
    const span = clamp(this.span * factor, Math.min(MIN_VIEW_SECONDS, this.duration), this.duration);
    this.setView(around - ((around - this.start) * span) / this.span, span);
  }

  // The view keeps up with the playhead, unless the user has moved away from it.
  setTime(time, isSeek) {
    const follows = isSeek || this.#isVisible(this.time);
    this.time = time;
    this.setView(follows && !this.#isVisible(time) ? time - this.span / 10 : this.start);
  }

  draw() {
    const { result, speakers, laneById, getThemeColor, selectedRow } = this;
    const count = speakers.length + (this.errors ? 2 : 0);
    const height = AXIS_HEIGHT + this.laneHeight * count;
    const painter = new Painter(this.lanes, height, this.start, this.span);
    for (let lane = 0; lane < count; lane += 1)
      painter.fillSpan(
        { start: 0, end: this.duration },
        this.#getLaneTop(lane),
        BAR_HEIGHT,
        getThemeColor("highlight"),
      );
    const step = TICKS.find((seconds) => seconds / this.#secondsPerPixel > 70) ?? this.span / 4;
    for (let time = Math.ceil(this.start / step) * step; time < this.start + this.span; time += step) {
      painter.fillSpan({ start: time, end: time }, 4, height, getThemeColor("line"));
      painter.drawLabel(formatTime(time), time, 14, getThemeColor("muted"));
    }
    const [textColor, card, fills] = [getThemeColor("text"), getThemeColor("card"), speakers.map(getColor)];
    const inLanes = (spans) => spans.filter((span) => laneById[span.speaker] >= 0 && painter.isVisible(span));
    for (const turn of inLanes(result.rows)) {
      const [y, opacity] = [
        this.#getLaneTop(laneById[turn.speaker]),
        isCorrected(turn) ? 1 : 0.3 + 0.7 * (turn.confidence ?? 0.8),
      ];
      painter.fillSpan(turn, y, BAR_HEIGHT, fills[laneById[turn.speaker]], opacity);
      if (!isCorrected(turn)) continue;
      painter.fillSpan(turn, y + BAR_HEIGHT + 1, 2, textColor);
      if (getLength(turn) > 4 * this.#secondsPerPixel)
        painter.fillSpan({ start: turn.start, end: turn.start }, y, BAR_HEIGHT + 3, card);
    }
    if (this.errors) this.#drawErrors(painter);
    if (laneById[selectedRow?.speaker] >= 0)
      painter.strokeSpan(
        this.dragged ?? selectedRow,
        this.#getLaneTop(laneById[selectedRow.speaker]),
        BAR_HEIGHT,
        textColor,
      );
    painter.fillSpan({ start: this.time, end: this.time }, AXIS_HEIGHT - 4, height, textColor);
    const [left, width] = [this.start, this.span].map((seconds) => `${(100 * seconds) / this.duration}%`);
    Object.assign(getElement("#view").style, { left, width });
  }

  // A press on an edge of the selected turn drags that; any other drags the view, or picks.
  #addEventListeners() {
    const { lanes, overview } = this;
    let press = null;
    lanes.onpointerdown = (event) => {
      if (event.button) return;
      press = { x: event.offsetX, start: this.start, edge: this.#getEdgeAt(event), moved: false };
      lanes.setPointerCapture(event.pointerId);
    };
    lanes.onpointermove = (event) => {
      lanes.style.cursor = (press ? press.edge : this.#getEdgeAt(event)) ? "ew-resize" : "";
      if (!press || !(press.moved ||= Math.abs(event.offsetX - press.x) > 4)) return;
      if (press.edge) this.dragged = { ...this.selectedRow, [press.edge]: this.#getTimeAt(event) };
      this.setView(press.edge ? this.start : press.start + (press.x - event.offsetX) * this.#secondsPerPixel);
    };
    lanes.onpointerup = (event) => {
      if (this.dragged) this.callbacks.onMove(this.selectedRow, this.dragged.start, this.dragged.end);
      else if (press && !press.moved) this.callbacks.onPick(this.#getTimeAt(event), this.#getRowAt(event));
    };
    lanes.onlostpointercapture = () => {
      press = this.dragged = null;
      this.draw();
    };
    lanes.ondblclick = (event) => {
      const speaker = this.speakers[this.#getLaneAt(event)];
      if (speaker && !this.#getRowAt(event)) this.callbacks.onAdd(this.#getTimeAt(event), speaker);
    };
    lanes.onwheel = (event) => {
      const zooming = event.ctrlKey || event.metaKey;
      if (!zooming && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
      event.preventDefault();
      if (zooming) this.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), this.#getTimeAt(event));
      else this.setView(this.start + event.deltaX * this.#secondsPerPixel);
    };
    overview.onpointerdown = overview.onpointermove = (event) => {
      if (event.buttons) this.setView((event.offsetX / overview.clientWidth) * this.duration - this.span / 2);
    };
  }

  get #secondsPerPixel() {
    return this.span / this.lanes.clientWidth;
  }

  #isVisible(time) {
    return this.start <= time && time <= this.start + this.span;
  }

  #getLaneTop(lane) {
    return AXIS_HEIGHT + (lane + 1) * this.laneHeight - BAR_HEIGHT - 4;
  }

  #getTimeAt({ offsetX }) {
    return this.start + offsetX * this.#secondsPerPixel;
  }

  #getLaneAt({ offsetY }) {
    return offsetY < AXIS_HEIGHT ? NaN : Math.floor((offsetY - AXIS_HEIGHT) / this.laneHeight);
  }

  #getRowAt(event) {
    const [time, lane, tolerance] = [this.#getTimeAt(event), this.#getLaneAt(event), 3 * this.#secondsPerPixel];
    const near = this.result.rows.filter(
      (turn) => this.laneById[turn.speaker] === lane && getDistance(turn, time) < tolerance,
    );
    return maxBy(near, (turn) => -getDistance(turn, time));
  }

  #getEdgeAt(event) {
    if (this.laneById[this.selectedRow?.speaker] !== this.#getLaneAt(event)) return null;
    const pixelsTo = (edge) => Math.abs(this.selectedRow[edge] - this.#getTimeAt(event)) / this.#secondsPerPixel;
    return maxBy(
      ["start", "end"].filter((edge) => pixelsTo(edge) <= HANDLE_PIXELS),
      (edge) => -pixelsTo(edge),
    );
  }

  // Each reference speaker has a strip, in the color of the speaker that scoring paired them with.
  #drawErrors(painter) {
    const { reference, spans: errorSpans, pairs } = this.errors;
    const paired = new Map(pairs.map(([number, name]) => [number, this.callbacks.findExportedSpeaker(name)]));
    const [lane, referenceSpeakers] = [this.speakers.length, [...new Set(reference.map((turn) => turn.speaker))]];
    referenceSpeakers.sort((a, b) => (paired.get(a) ?? Infinity) - (paired.get(b) ?? Infinity) || 0);
    const strip = BAR_HEIGHT / referenceSpeakers.length;
    for (const turn of reference.filter((each) => painter.isVisible(each))) {
      const fill = getColor({ id: paired.get(turn.speaker) ?? UNKNOWN_SPEAKER.id });
      painter.fillSpan(turn, this.#getLaneTop(lane) + referenceSpeakers.indexOf(turn.speaker) * strip, strip, fill);
    }
    Object.keys(ERROR_NAMES).forEach((kind, row) => {
      const [fill, y] = [this.getThemeColor(kind), this.#getLaneTop(lane + 1) + (row * BAR_HEIGHT) / 3];
      for (const span of errorSpans)
        if (span.kind === kind && painter.isVisible(span)) painter.fillSpan(span, y, BAR_HEIGHT / 3, fill);
    });
  }

  #drawOverview() {
    const height = this.overview.clientHeight;
    const painter = new Painter(this.overview, height, 0, this.duration);
    const [strip, fills] = [(height - 4) / this.speakers.length, this.speakers.map(getColor)];
    for (const turn of this.result.rows) {
      const lane = this.laneById[turn.speaker];
      if (lane >= 0) painter.fillSpan(turn, 2 + lane * strip, strip, fills[lane], 0.5);
    }
  }
}

// Clears a canvas, and draws on it with seconds for x.
class Painter {
  constructor(canvas, height, start, span) {
    canvas.style.height = `${height}px`;
    Object.assign(canvas, { width: canvas.clientWidth * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(this, { start, span, scale: canvas.clientWidth / span, context: canvas.getContext("2d") });
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = "11px Inter, system-ui, sans-serif";
  }

  isVisible({ start, end }) {
    return end >= this.start && start <= this.start + this.span;
  }

  getRectangle({ start, end }, y, height) {
    return [(start - this.start) * this.scale, y, Math.max((end - start) * this.scale, 1), height];
  }

  fillSpan(span, y, height, fillStyle, globalAlpha = 1) {
    Object.assign(this.context, { fillStyle, globalAlpha }).fillRect(...this.getRectangle(span, y, height));
  }

  strokeSpan(span, y, height, strokeStyle) {
    Object.assign(this.context, { strokeStyle, globalAlpha: 1, lineWidth: 2 }).strokeRect(
      ...this.getRectangle(span, y, height),
    );
  }

  drawLabel(text, time, y, fillStyle) {
    Object.assign(this.context, { fillStyle, globalAlpha: 1 }).fillText(text, (time - this.start) * this.scale + 5, y);
  }
}
