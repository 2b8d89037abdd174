// Arithmetic on anything with a start and an end, in seconds.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const roundTime = (seconds) => Math.round(seconds * 1000) / 1000;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const maxBy = (items, getScore) => items.reduce((a, b) => (getScore(b) > getScore(a) ? b : a), items[0]);

const getLength = (span) => span.end - span.start;
const getMidpoint = (span) => (span.start + span.end) / 2;
const containsTime = (span, time) => span.start <= time && time < span.end;
// Negative inside the span.
const getDistance = (span, time) => Math.max(span.start - time, time - span.end);
const getOverlap = (a, b) => Math.max(Math.min(a.end, b.end) - Math.max(a.start, b.start), 0);
const getIntersectionOverUnion = (a, b) => getOverlap(a, b) / (getLength(a) + getLength(b) - getOverlap(a, b));
const compareTimes = (a, b) => a.start - b.start || a.end - b.end;

function getExtent(spans) {
  return { start: maxBy(spans, (span) => -span.start).start, end: maxBy(spans, (span) => span.end).end };
}

// The parts of `span` outside `hole`, with its other properties.
function subtractSpan(span, hole) {
  if (!getOverlap(span, hole)) return [span];
  return [
    { ...span, end: hole.start },
    { ...span, start: hole.end },
  ].filter((part) => getLength(part) > 0);
}

// Joins the spans of each `speaker` across pauses of at most `maxPause`, as `bridge_pauses` in turns.py does.
function bridgePauses(spans, maxPause) {
  const [joined, latest] = [[], new Map()];
  for (const span of spans.toSorted(compareTimes)) {
    const { start, end, speaker } = span;
    if (!(start - latest.get(speaker)?.end <= maxPause + 1e-9)) {
      joined.push({ start, end, speaker, parts: [] });
      latest.set(speaker, joined.at(-1));
    }
    const group = latest.get(speaker);
    group.end = Math.max(group.end, end);
    group.parts.push(span);
  }
  return joined;
}

// Weighted by length; null if no part has one.
function getMeanConfidence(parts) {
  const rated = parts.filter((part) => typeof part.confidence === "number");
  if (rated.length < 2) return rated[0]?.confidence ?? null;
  return sum(rated.map((part) => part.confidence * getLength(part))) / sum(rated.map(getLength));
}
