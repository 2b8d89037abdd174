// A result as text and subtitles, equal to the exports. exports/text_layout.py describes the constants.

const MAX_PARAGRAPH_PAUSE = 3;
const MAX_PARAGRAPH_WORDS = 120;
const LINE_WIDTH = 42;
const MAX_CUE_WIDTH = 2 * LINE_WIDTH - 6;
const MAX_CUE_SECONDS = 7;
const MIN_CUE_SECONDS = 1;
const MIN_CUE_INTERVAL = 0.05;
const [CUE_BREAK_WEIGHT, LINE_BREAK_WEIGHT] = [0.35, 0.04];
const [CLAUSE_STRENGTH, MAX_PAUSE_STRENGTH] = [0.6, 0.8];
const WIDE_CHARACTER =
  /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{1f300}-\u{1faff}\u{20000}-\u{3ffff}]/gu;
const BREAK_BEFORE_LABEL =
  /\n(?=(?:[-\u2010-\u2014](?![-\d])\s*|>>\s*)?(?:\[[^\]]{1,60}\]\s*:|[[(][^\])]{1,20}[\])]|[^:\uff1a?![]{1,60}(?::(?=\s|$)|\uff1a)))/u;

const measureWidth = (text) => [...text.replace(WIDE_CHARACTER, "..")].length;

function formatTimestamp(seconds, decimals) {
  const time = new Date(Math.round(Math.max(seconds, 0) * 10 ** decimals) * 10 ** (3 - decimals));
  return time.toISOString().slice(11, 20 + decimals);
}

function formatText(result) {
  if (!result.hasTranscript) {
    const formatRow = (row) =>
      `[${formatTimestamp(row.start, 1)} - ${formatTimestamp(row.end, 1)}] ${result.getName(row)}` +
      (row.words.length ? `: ${joinWords(row.words)}\n` : "\n");
    return result.rows.map(formatRow).join("");
  }
  const paragraphs = [];
  for (const { speaker, words } of result.segments) {
    const last = paragraphs.at(-1);
    const continues =
      last?.speaker === speaker &&
      getExtent(words).start - last.words.at(-1).end <= MAX_PARAGRAPH_PAUSE &&
      last.words.length < MAX_PARAGRAPH_WORDS;
    if (continues) last.words = [...last.words, ...words];
    else paragraphs.push({ speaker, words });
  }
  const formatParagraph = (paragraph) =>
    `[${formatTimestamp(getExtent(paragraph.words).start, 1)}] ${result.getName(paragraph)}: ${joinWords(paragraph.words)}\n`;
  return paragraphs.map(formatParagraph).join("\n");
}

function splitAtBreak(words, indent, weight) {
  let width = indent;
  const offsets = words.map((word) => (width += measureWidth(word.text)));
  const scoreBreakAfter = (index) => {
    const { text, end } = words[index];
    const pause = clamp(words[index + 1].start - end, 0, MAX_PAUSE_STRENGTH);
    const strength = Math.max(SENTENCE_END.test(text), CLAUSE_STRENGTH * CLAUSE_END.test(text), pause);
    return weight * strength - Math.abs(offsets[index] / width - 0.5);
  };
  const index = maxBy([...words.keys()].slice(0, -1), scoreBreakAfter) + 1;
  return [words.slice(0, index), words.slice(index)];
}

function splitIntoCues(words, indent) {
  const width = indent + measureWidth(joinWords(words));
  if (words.length > 1 && (width > MAX_CUE_WIDTH || words.at(-1).end - words[0].start > MAX_CUE_SECONDS))
    return splitAtBreak(words, 0, CUE_BREAK_WEIGHT).flatMap((half) => splitIntoCues(half, indent));
  const lines = words.length > 1 && width > LINE_WIDTH ? splitAtBreak(words, indent, LINE_BREAK_WEIGHT) : [words];
  return [{ ...getExtent(words), text: lines.map(joinWords).join("\n") }];
}

function listCues(result) {
  const [cues, lastStarts] = [[], new Map()];
  const compareStarts = (a, b) => a.start - b.start;
  for (const segment of result.segments) {
    const name = result.getName(segment);
    for (const cue of splitIntoCues(segment.words, Math.min(measureWidth(name) + 2, LINE_WIDTH / 2))) {
      lastStarts.set(name, Math.max(cue.start, lastStarts.get(name) ?? cue.start));
      cues.push({ ...cue, start: lastStarts.get(name), name });
    }
  }
  cues.sort(compareStarts).forEach((cue, index) => {
    if (index) cue.start = Math.max(cues[index - 1].start + MIN_CUE_INTERVAL, cue.start);
  });
  cues.forEach((cue, index) => {
    cue.end = Math.max(cue.end, Math.min(cue.start + MIN_CUE_SECONDS, cues[index + 1]?.start ?? Infinity));
  });
  const wordless = result.hasTranscript ? [] : result.rows.filter((row) => !row.words.length);
  return [...cues, ...wordless.map((row) => ({ ...row, text: "", name: result.getName(row) }))].sort(compareStarts);
}

// As in formats/subtitles.py, a second line must not read as a speaker's label, nor any text as a tag.
function formatSrtText(name, text) {
  const labeled = [name, text.replace(BREAK_BEFORE_LABEL, " ")].filter(Boolean).join(": ");
  return labeled.replace(/<(?=\/?(?:[ibusv]|font)(?:\s[^>]*)?>)/gi, "<\u2060");
}

// As formats/subtitles.py writes them. `kind` is "srt" or "vtt".
function formatSubtitles(result, kind) {
  const escapeMarkup = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const blocks = listCues(result).map(({ start, end, name, text }, index) => {
    const timing = `${formatTimestamp(start, 3)} --> ${formatTimestamp(end, 3)}`;
    const srt = `${timing.replaceAll(".", ",")}\n${formatSrtText(name, text)}`;
    const body = kind === "srt" ? srt : `${timing}\n<v ${escapeMarkup(name)}>${escapeMarkup(text || name)}`;
    // Players interpret \N, \h and {\...}; a word joiner after the backslash prevents that.
    return `${index + 1}\n${body.replace(/\\(?=[nNh])|(?<=\{)\\/g, "\\\u2060")}\n\n`;
  });
  return (kind === "vtt" ? "WEBVTT\n\n" : "") + blocks.join("");
}
