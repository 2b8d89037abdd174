// Words are { text, start, end, isTimed }. The text includes the space before it, so that any language can be joined.
// Tokens and punctuation are as in datatypes/words.py.

const UNSPACED = String.raw`\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\u{20000}-\u{3ffff}`;
const OPENING = String.raw`\u3008\u300a\u300c\u300e\u3010\uff08\u201c\u2018(`;
const TOKEN = new RegExp(
  String.raw`\s*(?:[${OPENING}]*[${UNSPACED}](?:(?![${OPENING}])[^\p{L}\p{N}_\s])*` +
    String.raw`|[^\s${UNSPACED}](?:(?![${OPENING}]+[${UNSPACED}])[^\s${UNSPACED}])*)`,
  "gu",
);
const SENTENCE_END = /[.?!\u2026\u3002\uff1f\uff01\u061f\u0964]["')\]\u00bb\u201d\u2019\u300d\u300f\uff09]*$/;
const CLAUSE_END = /[,;:\u2014\u3001\uff0c\uff1b\u060c]["')\]\u00bb\u201d\u2019\u300d\u300f\uff09]*$/;
// A letter or digit of a script that has word boundaries. Korean attaches particles to names.
const WORD_CHARACTER = String.raw`(?![${UNSPACED}\uac00-\ud7a3])[\p{L}\p{M}\p{N}]`;

const splitTokens = (text) => text.match(TOKEN) ?? [];
const concatenateWords = (words) => words.map((word) => word.text).join("");
const joinWords = (words) => concatenateWords(words).trim();
const normalizeText = (text) =>
  text
    .toWellFormed()
    .replace(/[\s\p{Cc}\ufffe\uffff]+/gu, " ")
    .trim();

// The tokens share the span equally.
function spreadTokens(tokens, { start, end }, isTimed) {
  const getTime = (index) => roundTime(start + (Math.max(end - start, 0) * index) / tokens.length);
  return tokens.map((text, index) => ({ text, start: getTime(index), end: getTime(index + 1), isTimed }));
}

// A substitution maps each word that changes to the words that replace it. Here the first gets them all.
function addSubstitution(substitution, words, tokens) {
  for (const word of words) substitution.set(word, []);
  const isTimed = words.every((word) => word.isTimed);
  substitution.set(words[0], spreadTokens(tokens, getExtent(words), isTimed));
}

// The index pairs of a longest common subsequence.
function alignTokens(a, b) {
  const lengths = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i -= 1)
    for (let j = b.length - 1; j >= 0; j -= 1)
      lengths[i][j] = a[i] === b[j] ? lengths[i + 1][j + 1] + 1 : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
  const pairs = [];
  for (let [i, j] = [0, 0]; i < a.length && j < b.length;) {
    if (a[i] === b[j]) pairs.push([i++, j++]);
    else if (lengths[i + 1][j] >= lengths[i][j + 1]) i += 1;
    else j += 1;
  }
  return pairs;
}

// The substitution after which `words` read `text`. Words that stay retain their times.
function diffWords(words, text) {
  const [substitution, tokens] = [new Map(), splitTokens(words[0].text.match(/^\s*/)[0] + text)];
  const oldTokens = words.map((word) => word.text);
  let [i, j] = [0, 0];
  for (const [nextI, nextJ] of [...alignTokens(oldTokens, tokens), [words.length, tokens.length]]) {
    const [removed, inserted] = [words.slice(i, nextI), tokens.slice(j, nextJ)];
    if (removed.length) addSubstitution(substitution, removed, inserted);
    else if (inserted.length && i === 0) {
      substitution.set(words[0], [...spreadTokens(inserted, { start: words[0].start, end: 0 }, false), words[0]]);
    } else if (inserted.length) {
      const [previous, gap] = [words[i - 1], { start: words[i - 1].end, end: words[i]?.start ?? 0 }];
      substitution.set(previous, [
        ...(substitution.get(previous) ?? [previous]),
        ...spreadTokens(inserted, gap, false),
      ]);
    }
    [i, j] = [nextI + 1, nextJ + 1];
  }
  return substitution;
}

// It matches whole words, whatever their case.
function makeSearchPattern(query) {
  const source = query.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replaceAll(" ", "\\s+");
  const isWordCharacter = (character) => new RegExp(WORD_CHARACTER, "u").test(character);
  const before = isWordCharacter([...query][0]) ? `(?<!${WORD_CHARACTER})` : "";
  const after = isWordCharacter([...query].at(-1)) ? `(?!${WORD_CHARACTER})` : "";
  return new RegExp(before + source + after, "giu");
}

// Adds the matches in `words` to the substitution, except in words that it has already. Returns their number.
function substituteMatches(substitution, words, pattern, replacement) {
  const text = concatenateWords(words);
  const indices = words.flatMap((word, index) => Array(word.text.length).fill(index));
  const matches = [...text.matchAll(pattern)]
    .map((match) => ({ start: indices[match.index], end: indices[match.index + match[0].length - 1] }))
    .filter(({ start, end }) => !words.slice(start, end + 1).some((word) => substitution.has(word)));
  for (const { start, end } of bridgePauses(matches, 0)) {
    const matched = words.slice(start, end + 1);
    const replaced = concatenateWords(matched).replace(pattern, () => replacement);
    // The new words must not reach into a later turn that has the rest of the phrase.
    const timed = matched.filter((word, index) => !index || word.start - matched[0].end <= MAX_BRIDGED_PAUSE);
    for (const word of matched) substitution.set(word, []);
    addSubstitution(substitution, timed, splitTokens(replaced.replace(/\s+/g, " ")));
  }
  return matches.length;
}
