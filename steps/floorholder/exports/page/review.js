// What the page proposes to check, and the list of corrections.

const SAMPLE_SECONDS = 5;
const MIN_SAME_SPAN_IOU = 0.5;

// The start of the speaker's turn with the highest confidence^4 * seconds, up to SAMPLE_SECONDS.
function selectSample(result, speaker) {
  const score = (row) => (row.confidence ?? 0.5) ** 4 * Math.min(getLength(row), SAMPLE_SECONDS);
  const { start, end } = maxBy(
    result.rows.filter((row) => row.speaker === speaker.id),
    score,
  );
  return { start, end: Math.min(end, start + SAMPLE_SECONDS) };
}

// The current rows at these indices of `data.spans`, as list items with the indices as ids.
function findRowsAtSpans(result, data, indices) {
  return indices.flatMap((index) => {
    const span = { start: data.spans[index][0], end: data.spans[index][1] };
    const row = result.findSimilarRow(span);
    return row && getIntersectionOverUnion(row, span) > MIN_SAME_SPAN_IOU ? [{ ...row, id: index }] : [];
  });
}

// The unchecked turns that are similar to at least half of the turns that the user gave to a speaker.
function suggestTurns(result, data, speaker) {
  const spans = data.spans.map(([start, end], index) => ({ start, end, index }));
  const seeds = result.rows
    .filter((row) => row.speaker === speaker)
    .map((row) => ({ row, span: maxBy(spans, (span) => getIntersectionOverUnion(row, span)) }))
    .filter(({ row, span }) => span && getOverlap(row, span));
  const votes = Map.groupBy(
    seeds.flatMap(({ span }) => data.similar_turns[span.index]),
    (index) => index,
  );
  const indices = [...votes.keys()].filter((index) => 2 * votes.get(index).length >= seeds.length);
  return findRowsAtSpans(result, data, indices).filter((row) => !isCorrected(row) && row.speaker !== speaker);
}

// A message on the number of speakers, and the pair to compare if there may be too many.
function describeSpeakerCount(history, data) {
  const { speaker_count_probability: probability, other_speaker_count: otherCount } = data;
  const [speakers, count] = [history.current.activeSpeakers, data.result.speakers.length];
  if (speakers.length !== count || !count) return { text: `${formatCount(speakers.length, "speaker")} now.` };
  const certainty = probability === null ? "" : `, ${formatPercent(probability)} sure`;
  const text = `${formatCount(count, "speaker")} found${certainty}.`;
  if (otherCount === null) return { text: count > 1 ? `${text} Is each voice a different person?` : text };
  if (otherCount > count)
    return {
      isUncertain: true,
      text: `${text} There may be ${otherCount}: listen for a voice that is not among these.`,
    };
  const ids = data.similar_speakers.map((name) => history.findExportedSpeaker(name));
  const pair = ids.flatMap((id) => speakers.filter((speaker) => speaker.id === id));
  return { isUncertain: true, text: `${text} There may be only ${otherCount}.`, pair: pair.length === 2 ? pair : null };
}

// A list item for an edit: its span and speaker, if it has them, and a description.
function describeEdit(result, edit) {
  const row = edit.row ?? edit.rows?.[0];
  const describe = (span, speaker, text) => ({ id: edit.serial, edit, span, speaker, text });
  switch (edit.type) {
    case "rename":
      return describe(null, edit.speaker, `was ${edit.oldName}`);
    case "join":
      return describe(null, edit.target, `is also ${result.getName(edit)}`);
    case "replace":
      return describe(null, null, `“${edit.query}” is “${edit.replacement}” everywhere`);
    case "assign": {
      const others = edit.rows.length > 1 ? `, as in ${formatCount(edit.rows.length - 1, "other turn")}` : "";
      const text = row.speaker === edit.target.id ? "is checked" : `was ${result.getName(row)}${others}`;
      return describe(row, edit.target.id, text);
    }
    case "add":
      return describe(edit, edit.target.id, "was missed");
    case "move":
      return describe(edit, row.speaker, "has other boundaries");
    case "remove":
      return describe(row, row.speaker, `is silent for ${formatSeconds(getLength(row))}`);
    case "retype":
      return describe(row, row.speaker, edit.text ? `says “${edit.text}”` : `does not say “${edit.oldText}”`);
    default:
      return describe(
        row,
        row.speaker,
        { confirm: "is checked", uncheck: "is unchecked", split: "is split" }[edit.type],
      );
  }
}
