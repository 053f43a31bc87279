// Marking a query's words in a text, whatever their case and accents, in scripts with spaces and without.

import { el } from "./dom.js";

const words = new Intl.Segmenter(undefined, { granularity: "word" });
const OPTIONAL_MARKS = /[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u0655\u0670]/g;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}]/u;
const LEAD = 60;

const plain = (text) => text.normalize("NFKD").replace(OPTIONAL_MARKS, "").toUpperCase().normalize("NFC");

export function highlighter(query) {
  const all = [...words.segment(query)].filter((part) => part.isWordLike).map((part) => plain(part.segment));
  const long = all.filter((term) => term.length > 2 || UNSPACED.test(term) || /\d/.test(term));
  const terms = long.length ? long : all;
  const matches = (word) =>
    terms.some((term) =>
      UNSPACED.test(term)
        ? word.includes(term) || (word.length > 1 && term.includes(word))
        : word === term || (term.length > 3 && word.startsWith(term)),
    );

  /** With `near`, the text begins shortly before its first match, since only a few lines are shown. */
  return (text, near = false) => {
    const nodes = [];
    let from = 0;
    for (const { segment, index, isWordLike } of terms.length ? words.segment(text) : []) {
      if (!isWordLike || !matches(plain(segment))) continue;
      const before = [...text.slice(from, index)];
      const isFar = near && !from && before.length > LEAD;
      nodes.push(isFar ? `…${before.slice(-LEAD / 2).join("")}` : before.join(""), el("mark", {}, segment));
      from = index + segment.length;
    }
    return [...nodes, text.slice(from)];
  };
}
