// The tables of turn-taking, measured as in exports/turn_taking.py so that they can follow the edits.

const MIN_PAUSE = 0.2;
const MAX_PAUSE = 3;
const INTERRUPTION_OVERLAP = 0.5;

const MEASURES = [
  ["Talk time", "All of this person's speech", (m) => formatTime(Math.round(m.talk_time))],
  ["Share", "Of everyone's talk time", (m) => formatPercent(m.talk_share)],
  ["Turns", "Times that this person held the floor", (m) => m.turns],
  ["Mean turn", "With its pauses", (m) => formatSeconds(m.turns ? m.floor_time / m.turns : null)],
  ["Pauses", "Silences inside this person's turns", (m) => m.pauses],
  ["Overlap", "Speech while someone else speaks", (m) => formatSeconds(m.overlap_time)],
  ["Backchannels", "Remarks wholly inside someone else's speech", (m) => m.backchannels],
  ["Interrupts", "Turns begun well before the last speaker had finished", (m) => m.interruptions],
  ["Interrupted", "Turns that someone else cut into", (m) => m.interrupted],
];

function measureTurnTaking(result) {
  const zeros = {
    talk_time: 0,
    turns: 0,
    floor_time: 0,
    pauses: 0,
    overlap_time: 0,
    backchannels: 0,
    interruptions: 0,
    interrupted: 0,
  };
  const measures = new Map(result.activeSpeakers.map((each) => [each.id, { ...each, ...zeros, follows: new Map() }]));
  const spans = result.turns.map((turn) => ({ ...turn, speaker: measures.get(turn.speaker) }));
  const speech = bridgePauses(spans, 0);
  const total = sum(speech.map(getLength));
  for (const span of speech) span.speaker.talk_time += getLength(span);
  for (const speaker of measures.values()) speaker.talk_share = speaker.talk_time / total;
  addOverlap(speech);
  addFloor(bridgePauses(speech, MIN_PAUSE));
  return [...measures.values()];
}

function addOverlap(speech) {
  const edges = speech
    .flatMap((span) => [
      [span.start, span],
      [span.end, span],
    ])
    .sort((a, b) => a[0] - b[0]);
  const open = new Set();
  edges.forEach(([time, span], index) => {
    if (!open.delete(span)) open.add(span);
    if (open.size > 1) for (const { speaker } of open) speaker.overlap_time += edges[index + 1][0] - time;
  });
}

function addFloor(spans) {
  let last = null;
  const compare = (a, b) => a.start - b.start || b.end - a.end || (a.speaker.name < b.speaker.name ? -1 : 1);
  for (const span of spans.sort(compare)) {
    const { speaker } = span;
    if (last && span.end <= last.end) {
      speaker.backchannels += 1;
      continue;
    }
    const continues = last?.speaker === speaker && span.start - last.end <= MAX_PAUSE;
    speaker[continues ? "pauses" : "turns"] += 1;
    speaker.floor_time += span.end - (continues ? last.end : span.start);
    if (last && last.speaker !== speaker) {
      const isInterruption = roundTime(last.end - span.start) >= INTERRUPTION_OVERLAP;
      speaker.follows.set(last.speaker, (speaker.follows.get(last.speaker) ?? 0) + 1);
      speaker.interruptions += isInterruption;
      last.speaker.interrupted += isInterruption;
    }
    last = span;
  }
}

function fillTable(table, headings, rows) {
  table.replaceChildren(
    createElement("thead", {}, createElement("tr", {}, ...headings)),
    createElement("tbody", {}, ...rows.map((cells) => createElement("tr", {}, ...cells))),
  );
}

function renderTables(result) {
  const measures = measureTurnTaking(result);
  const createHeading = (text, title) => createElement("th", title ? { title } : {}, text);
  const createNameCell = (m) => createElement("th", { scope: "row" }, createSpeakerLabel(m));
  const role = ["Role", "The most probable role in this run, from the order of turns", (m) => m.role ?? "–"];
  const columns = measures.some((m) => m.role) ? [role, ...MEASURES] : MEASURES;
  fillTable(
    getElement("#measures"),
    [createHeading("Speaker"), ...columns.map(([text, title]) => createHeading(text, title))],
    measures.map((m) => [createNameCell(m), ...columns.map(([, , value]) => createElement("td", {}, value(m)))]),
  );

  const maxCount = Math.max(1, ...measures.flatMap((m) => [...m.follows.values()]));
  const createFollowsCell = (next, last) => {
    const count = next.follows.get(last) ?? 0;
    const style = `background: color-mix(in srgb, var(--accent) ${(35 * count) / maxCount}%, transparent)`;
    return createElement("td", { style, title: `${next.name} after ${last.name}` }, next === last ? "" : count);
  };
  fillTable(
    getElement("#follows"),
    [createHeading("speaks after →"), ...measures.map((m) => createHeading(createSwatch(getColor(m)), m.name))],
    measures.map((next) => [createNameCell(next), ...measures.map((last) => createFollowsCell(next, last))]),
  );
}
