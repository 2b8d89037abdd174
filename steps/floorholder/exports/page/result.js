// One immutable version of who said what. It is the result that the next run exports; see formats/snapshot.py.
//
// speakers: { id, name, is_named, role, ... }. One with no turn is neither shown nor saved.
// turns:    { start, end, speaker, confidence }, as in RTTM. `speaker` is an id.
// segments: { speaker, confidence, words }, in the order of the transcript.
// rows:     what the page shows and edits: turns with their short pauses bridged, and their words.

const CORRECTED_CONFIDENCE = 1;
const MAX_BRIDGED_PAUSE = 0.5;
const UNKNOWN_SPEAKER = { id: -1, name: "unknown" };

const isCorrected = (turn) => turn.confidence === CORRECTED_CONFIDENCE;
// As `sanitize_field` in formats/text.py.
const sanitizeField = (name) => name.trim().replace(/\s+/g, "_").normalize().replace(/^;;/, "_;");

class Result {
  // A long history holds many versions, so only one retains its rows.
  static #rowCache = {};
  #digest;

  constructor({ duration, hasTranscript, speakers, turns, segments }) {
    Object.assign(this, { duration, hasTranscript, speakers, turns, segments });
  }

  static parse({ duration, has_transcript: hasTranscript, speakers, turns, segments }) {
    const ids = new Map(speakers.map(({ name }, id) => [name, id]));
    return new Result({
      duration,
      hasTranscript,
      speakers: speakers.map((speaker, id) => ({ ...speaker, id })),
      turns: turns.map(([start, end, name, confidence]) => ({ start, end, speaker: ids.get(name), confidence })),
      segments: segments.map(([name, confidence, words]) => ({
        speaker: ids.get(name) ?? UNKNOWN_SPEAKER.id,
        confidence,
        words: words.map(([text, start, end, isTimed]) => ({ text, start, end, isTimed })),
      })),
    });
  }

  toJSON() {
    const formatWord = ({ text, start, end, isTimed }) => [text, start, end, isTimed];
    return {
      duration: this.duration,
      has_transcript: this.hasTranscript,
      speakers: this.activeSpeakers.map(({ id, ...fields }) => fields),
      turns: this.#sortByTime(this.turns).map((turn) => [turn.start, turn.end, this.getName(turn), turn.confidence]),
      segments: this.segments.map((each) => [this.getName(each), each.confidence, each.words.map(formatWord)]),
    };
  }

  // FNV-1a of the turns and words, by which the page recognizes a result that it saved.
  get digest() {
    if (this.#digest) return this.#digest;
    const { turns, segments } = this.toJSON();
    const text = JSON.stringify([turns, segments]);
    let hash = 0x811c9dc5;
    for (let index = 0; index < text.length; index += 1) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
    return (this.#digest = `${text.length}-${hash >>> 0}`);
  }

  get activeSpeakers() {
    const ids = new Set(this.turns.map((turn) => turn.speaker));
    return this.speakers.filter(({ id }) => ids.has(id));
  }

  getSpeaker(id) {
    return this.speakers.find((speaker) => speaker.id === id) ?? UNKNOWN_SPEAKER;
  }

  getName({ speaker }) {
    return this.getSpeaker(speaker).name;
  }

  get rows() {
    if (Result.#rowCache.result !== this) Result.#rowCache = { result: this, rows: this.#buildRows() };
    return Result.#rowCache.rows;
  }

  // The row that is most like `span`, if any overlaps it. One of the same speaker has priority.
  findSimilarRow(span) {
    const candidates = this.rows.filter((row) => getOverlap(row, span));
    return maxBy(candidates, (row) => getIntersectionOverUnion(row, span) + (row.speaker === span.speaker) / 2);
  }

  // As `bridge_turns_for_reading` and `group_words_by_turn` in exports/text_layout.py.
  #buildRows() {
    const turnsBySpeaker = Map.groupBy(this.turns.toSorted(compareTimes), (turn) => turn.speaker);
    const segmentsBySpeaker = Map.groupBy(this.segments, (segment) => segment.speaker);
    const rows = [...new Set([...turnsBySpeaker.keys(), ...segmentsBySpeaker.keys()])].flatMap((speaker) => {
      const segments = segmentsBySpeaker.get(speaker) ?? [];
      const spans = turnsBySpeaker.has(speaker) ? bridgeTurns(turnsBySpeaker.get(speaker)) : bridgeSegments(segments);
      const speakerRows = spans.map(({ start, end, parts }) => {
        const confidence = getMeanConfidence(parts);
        return { id: `${speaker} ${start}`, start, end, speaker, confidence, parts, words: [] };
      });
      for (const { words } of segments)
        for (const word of words) findNearestSpan(speakerRows, getMidpoint(word)).words.push(word);
      return speakerRows;
    });
    return this.#sortByTime(rows);
  }

  #sortByTime(spans) {
    return spans.toSorted((a, b) => compareTimes(a, b) || (this.getName(a) < this.getName(b) ? -1 : 1));
  }
}

// One speaker's turns, in order. Corrected ones are never bridged.
function bridgeTurns(turns) {
  const runs = [];
  turns.forEach((turn, index) => {
    if (index && !isCorrected(turn) && !isCorrected(turns[index - 1])) runs.at(-1).push(turn);
    else runs.push([turn]);
  });
  return runs.flatMap((run) => bridgePauses(run, MAX_BRIDGED_PAUSE));
}

function bridgeSegments(segments) {
  const extents = segments.map(({ words }) => getExtent(words));
  const spans = extents.map(({ start, end }) => ({ start, end: Math.max(end, start + 0.01) }));
  return bridgePauses(spans, MAX_BRIDGED_PAUSE).map((span) => ({ ...span, parts: [] }));
}

// Binary search in disjoint spans that are in order.
function findNearestSpan(spans, time) {
  let [low, high] = [0, spans.length - 1];
  while (low < high) {
    const index = (low + high) >> 1;
    if ((spans[index].end + spans[index + 1].start) / 2 < time) low = index + 1;
    else high = index;
  }
  return spans[low];
}
