// The corrections file, which formats/corrections.py reads.

// The SPEAKER lines give other tools the checked turns.
function formatCorrections(history, recording) {
  const { current, source, original, log, position, saves } = history;
  const formatTurn = (turn) => {
    const times = `${turn.start.toFixed(3)} ${(roundTime(turn.end) - roundTime(turn.start)).toFixed(3)}`;
    return `SPEAKER ${recording} 1 ${times} <NA> <NA> ${sanitizeField(current.getName(turn))} <NA> <NA>`;
  };
  const lines = [
    ";; floorholder corrections, version 2",
    ";; This file has every word and name that was replaced. Do not share it with the exports.",
    ...current.turns.filter(isCorrected).sort(compareTimes).map(formatTurn),
    `;; floorholder result ${recording} ${new Date().toISOString()} ${JSON.stringify({ ...current.toJSON(), source })}`,
    `;; floorholder history ${recording} ${JSON.stringify({ source, original, log, position, saves })}`,
  ];
  return lines.map((line) => `${line}\n`).join("");
}

// The history in a corrections file, if it is of this recording.
function parseHistory(text, recording, source) {
  const prefix = `;; floorholder history ${recording} `;
  let stored;
  try {
    const line = text.split("\n").find((candidate) => candidate.startsWith(prefix));
    stored = JSON.parse(line.slice(prefix.length));
  } catch {
    throw new EditError(`This file has no history of edits for ${recording}.`);
  }
  const checksums = Object.entries(stored.source?.checksums ?? {}).filter(([kind]) => kind in source.checksums);
  if (checksums.length && !checksums.some(([kind, value]) => source.checksums[kind] === value))
    throw new EditError("This file was saved for another recording.");
  return stored;
}
