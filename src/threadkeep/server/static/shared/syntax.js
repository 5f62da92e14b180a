/**
 * Markdown as a model means it. Wherever the standard would swallow a character that is as likely to be part of a sum,
 * a name or a path, the rule is narrowed or left out. In a tokenizer, `false` falls back on the standard rule.
 */

import { Lexer, Marked, Tokenizer } from "../vendor/marked.js";

export const SAFE_LINK = /^(?:https?:\/\/|mailto:)/i;

/** A letter or digit of a script that puts spaces between words, or a sign that an operand ends with. */
const OPERAND_END = /[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\p{N})\]}*~/\\^%°_]$/u;
const NO_OPERAND = String.raw`(?![\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\p{N}*~(])`;
/** Bounded, so that a page of stray stars takes linear time. */
const INSIDE = "(?![\\s*])((?:`[^`]{1,200}`|[^`]){1,600}?)";
const NO_UNDERSCORE = String.raw`(?!\s)([^_]{1,600})(?<!\s)`;
const NAME_ENDS = String.raw`(?![./]?[\p{L}\p{N}_])`;
const WITHIN_NAME = /[\p{L}\p{M}.@]$/u;
const EMPHASIS = [
  [["strong", "em"], String.raw`\*\*\*${INSIDE}(?<!\s)\*\*\*`],
  [["strong"], String.raw`\*\*${INSIDE}(?<!\s)\*\*`],
  [["em"], String.raw`\*(?![.=,/])${INSIDE}(?<![\s*/])\*`],
  [["del"], String.raw`~~${INSIDE}(?<!\s)~~`],
  // Underscores belong to a name if they touch a word or another underscore, or if they are doubled as in `__init__`.
  [["strong"], String.raw`__(?!\w+__)${NO_UNDERSCORE}__${NAME_ENDS}`],
  [["em"], String.raw`_${NO_UNDERSCORE}_${NAME_ENDS}`],
].map(([tags, pattern]) => [tags, new RegExp(`^${pattern}${NO_OPERAND}`, "u")]);

/** A backslash takes the next character with it, and a formula never holds the opening of another. */
const TEX = String.raw`((?:[^\\$]|\\[^[(]){1,4000}?)`;
/** LaTeX's environments that hold a formula, which need no dollars around them. */
const ENVIRONMENT = String.raw`(?:align(?:at|ed)?|equation|gather(?:ed)?|multline|split|cases|array|[pbBvV]?matrix)\*?`;
const BARE = String.raw`(\\begin\{(?<name>${ENVIRONMENT})\}[^]{1,4000}?\\end\{\k<name>\})`;
const DISPLAYED = String.raw`\$\$${TEX}\$\$(?!\$)|\\\[${TEX}\\\]|${BARE}`;
const FORMULA_BLOCK = new RegExp(String.raw`^ {0,3}(?:${DISPLAYED}) *(?:\n|$)`);
const FORMULA = new RegExp(String.raw`^(?:${DISPLAYED}|\\\(${TEX}\\\))`);
/** The dollars must hug the formula, and the second must not begin a price or a name, as in "$5 or $10". */
const DOLLARS = /^\$(?![\s$])([^$\n`]{1,1000})(?<![\s\\])\$(?:(?![\w$({])|(?<=^\$[a-z]\$)(?=[a-z]{2}\b))/;
const PRICE_THEN_WORDS = /^\d(?![^]*[\\{=+^_]).*\s\p{L}{2}/u;

/** Such as an order number, which must not be broken across lines. */
const HYPHENATED_CODE = /\b[A-Z\d]{1,10}(?:-[A-Z\d]{1,10}){1,2}\b/g;

const escaped = (text) => text.replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const lastSign = (tokens) => tokens.at(-1)?.raw.slice(-1) ?? "";
const literal = (raw) => ({ type: "text", raw, text: raw });

const emphasis = {
  name: "emphasis",
  level: "inline",
  tokenizer(text, before) {
    if (!"*~_".includes(text[0]) || OPERAND_END.test(lastSign(before))) return;
    if (text[0] === "_" && WITHIN_NAME.test(lastSign(before))) return;
    for (const [tags, pattern] of EMPHASIS) {
      const [raw, inside] = pattern.exec(text) ?? [];
      if (raw) return { type: "emphasis", raw, tags, tokens: this.lexer.inlineTokens(inside) };
    }
  },
  renderer({ tags, tokens }) {
    return tags.reduceRight((html, tag) => `<${tag}>${html}</${tag}>`, this.parser.parseInline(tokens));
  },
};

/** Its source stands in a `var` until it is typeset, and for good if it cannot be. */
const formulaHtml = ({ raw, tex, displayed }) =>
  `<var title="${escaped(tex)}" class="${displayed ? "displayed" : "inline"}">${escaped(raw.trim())}</var>`;

const formula = {
  name: "formula",
  level: "inline",
  start: (text) => text.indexOf("$"),
  tokenizer(text, before) {
    const [raw, ...groups] = FORMULA.exec(text) ?? [];
    if (raw) return { type: "formula", raw, tex: groups.find(Boolean), displayed: !raw.startsWith("\\(") };
    const [whole, tex] = DOLLARS.exec(text) ?? [];
    const afterWord = /[\w$\\]$/.test(lastSign(before));
    if (whole && !afterWord && !PRICE_THEN_WORDS.test(tex)) return { type: "formula", raw: whole, tex };
  },
  renderer: formulaHtml,
};

/** A backtick inside a word is an apostrophe, as some keyboards type it, and opens no code. */
const apostrophe = {
  name: "apostrophe",
  level: "inline",
  tokenizer(text, before) {
    if (/^`\p{sc=Latin}/u.test(text) && /\p{sc=Latin}/u.test(lastSign(before))) return literal("`");
  },
};

/** The end of the paragraph ends the search too, or each paragraph would search all that follow. */
const FORMULA_OR_GAP = /\n(?:( {0,3}(?:(?:\$\$|\\\[) *\n|\\begin\{))| *\n)/;

/** Found before other blocks are, since a line of it may well begin with a minus. */
const formulaBlock = {
  name: "formulaBlock",
  level: "block",
  start(text) {
    const found = FORMULA_OR_GAP.exec(text);
    return found?.[1] ? found.index : undefined;
  },
  tokenizer(text) {
    const [raw, ...groups] = FORMULA_BLOCK.exec(text) ?? [];
    if (raw) return { type: "formulaBlock", raw, tex: groups.find(Boolean), displayed: true };
  },
  renderer: (token) => `<p>${formulaHtml(token)}</p>`,
};

/** Stands for a bar that is part of a cell until the HTML is made. Unicode keeps this character out of all texts. */
const BAR = "\uFDD0";
const FORMULA_OR_CODE = /`[^`]+`|\\\(.{1,1000}?\\\)|\$(?![\s$])[^$]{1,1000}(?<!\s)\$(?!\d)/g;
/** Neither escaped, nor at an end of the row, nor between two spaces. */
const BAR_WITHOUT_SPACES = /\|(?<!(?:^ *|\\)\|)(?! *$)(?<! \|(?= ))/g;
const cellsIn = (row) => row.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/).length;

/** A row with too many cells has bars inside them: in a formula or code, or else those with no space on one side. */
function fitted(row, columns) {
  if (cellsIn(row) <= columns) return row;
  const masked = row.replace(FORMULA_OR_CODE, (span) => span.replaceAll("|", BAR));
  return cellsIn(masked) <= columns ? masked : masked.replace(BAR_WITHOUT_SPACES, BAR);
}

const never = () => undefined;

const marked = new Marked({
  breaks: true,
  extensions: [formulaBlock, formula, emphasis, apostrophe],
  tokenizer: {
    ...Object.fromEntries(["html", "tag", "emStrong", "del", "def", "reflink", "lheading"].map((rule) => [rule, never])),
    /** A backslash stays, but the bracket after it opens no link: each would search the whole text for its end. */
    escape(text) {
      if (/^\\\$\d/.test(text)) return false; // Models that write LaTeX escape their prices.
      const [raw] = /^\\\[?/.exec(text) ?? [];
      return raw && literal(raw);
    },
    list: (text) => (/^ {0,3}\+/.test(text) ? undefined : false),
    blockquote: (text) => (/^ {0,3}>\s*[\d=>]/.test(text) ? undefined : false),
    /** The standard drops the cells that a row has too many, so a table that still has such a row stays text. */
    table(text) {
      const lines = this.rules.block.table.exec(text)?.[0].split("\n");
      if (!lines) return;
      const columns = cellsIn(lines[1]);
      const rows = lines.map((row) => fitted(row, columns));
      if (rows.every((row) => cellsIn(row) <= columns)) return Tokenizer.prototype.table.call(this, rows.join("\n"));
    },
  },
  renderer: {
    text: (token) => (token.tokens ? false : escaped(token.text).replace(HYPHENATED_CODE, '<span class="unbroken">$&</span>')),
    link: ({ href, raw }) => (SAFE_LINK.test(href) ? false : escaped(raw)),
    image(token) {
      return SAFE_LINK.test(token.href) ? this.link({ ...token, title: null }) : escaped(token.raw);
    },
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    listitem(item) {
      const number = /^\s*(\d+)/.exec(item.raw)?.[1];
      return `<li${number ? ` value="${number}"` : ""}>${this.parser.parse(item.tokens)}</li>`;
    },
  },
});

/** Not yet safe to put in a page. */
export function toHtml(text) {
  const lexer = new Lexer(marked.defaults);
  lexer.tokens.links = null; // There are no link definitions, and the search for their uses takes quadratic time.
  try {
    return marked.parser(lexer.lex(text)).replaceAll(BAR, "|");
  } catch {
    return `<p>${escaped(text).replaceAll("\n", "<br>")}</p>`; // Lists can be nested deeper than the stack.
  }
}
