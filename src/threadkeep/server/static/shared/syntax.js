/**
 * Markdown as a model means it. Wherever the standard would swallow a character that is as likely to be part of a sum,
 * a name or a path, the rule is narrowed or left out. In a tokenizer, `false` falls back on the standard rule.
 */

import { Marked } from "../vendor/marked.js";

export const SAFE_LINK = /^(?:https?:\/\/|mailto:)/i;

/** A letter or digit of a script that puts spaces between words, or a sign that an operand ends with. */
const OPERAND_END = /[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\p{N})\]}*~/\\^%°_]$/u;
const NO_OPERAND = String.raw`(?![\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\p{N}*~(])`;
/** Bounded, so that a page of stray stars takes linear time. */
const INSIDE = "(?![\\s*])((?:`[^`]{1,200}`|[^`]){1,600}?)";
const EMPHASIS = [
  [["strong", "em"], String.raw`\*\*\*${INSIDE}(?<!\s)\*\*\*`],
  [["strong"], String.raw`\*\*${INSIDE}(?<!\s)\*\*`],
  [["em"], String.raw`\*(?![.=,/])${INSIDE}(?<![\s*/])\*`],
  [["del"], String.raw`~~${INSIDE}(?<!\s)~~`],
].map(([tags, pattern]) => [tags, new RegExp(`^${pattern}${NO_OPERAND}`, "u")]);

/** A backslash takes the next character with it, and a formula never holds the opening of another. */
const TEX = String.raw`((?:[^\\$]|\\[^[(]){1,4000}?)`;
const DISPLAYED = String.raw`\$\$${TEX}\$\$(?!\$)|\\\[${TEX}\\\]`;
const FORMULA_BLOCK = new RegExp(String.raw`^ {0,3}(?:${DISPLAYED}) *(?:\n|$)`);
const FORMULA = new RegExp(String.raw`^(?:${DISPLAYED}|\\\(${TEX}\\\))`);
/** The dollars must hug the formula, and the second must not begin a price or a name, as in "$5 or $10". */
const DOLLARS = /^\$(?![\s$])([^$\n`]{1,1000})(?<![\s\\])\$(?:(?![\w$({])|(?<=^\$[a-z]\$)(?=[a-z]{2}\b))/;
const PRICE_THEN_WORDS = /^\d(?![^]*[\\{=+^_]).*\s\p{L}{2}/u;

/** Such as an order number, which must not be broken across lines. */
const HYPHENATED_CODE = /\b[A-Z\d]{1,10}(?:-[A-Z\d]{1,10}){1,2}\b/g;

const escaped = (text) => text.replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const afterOperand = (tokens) => OPERAND_END.test(tokens.at(-1)?.raw.slice(-1) ?? "");

const emphasis = {
  name: "emphasis",
  level: "inline",
  tokenizer(text, before) {
    if (!"*~".includes(text[0]) || afterOperand(before)) return;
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
    const [raw, dollars, brackets, inline] = FORMULA.exec(text) ?? [];
    if (raw) return { type: "formula", raw, tex: dollars ?? brackets ?? inline, displayed: !inline };
    const [whole, tex] = DOLLARS.exec(text) ?? [];
    const afterWord = /[\w$\\]$/.test(before.at(-1)?.raw.slice(-1) ?? "");
    if (whole && !afterWord && !PRICE_THEN_WORDS.test(tex)) return { type: "formula", raw: whole, tex };
  },
  renderer: formulaHtml,
};

/** Found before other blocks are, since a line of it may well begin with a minus. */
const formulaBlock = {
  name: "formulaBlock",
  level: "block",
  start: (text) => text.search(/\n {0,3}(?:\$\$|\\\[) *\n/),
  tokenizer(text) {
    const [raw, dollars, brackets] = FORMULA_BLOCK.exec(text) ?? [];
    if (raw) return { type: "formulaBlock", raw, tex: dollars ?? brackets, displayed: true };
  },
  renderer: (token) => `<p>${formulaHtml(token)}</p>`,
};

const never = () => undefined;
const cellsIn = (row) => row.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/).length;

const marked = new Marked({
  breaks: true,
  extensions: [formulaBlock, formula, emphasis],
  tokenizer: {
    ...Object.fromEntries(["html", "tag", "emStrong", "del", "def", "lheading"].map((rule) => [rule, never])),
    escape: (text) => (/^\\\$\d/.test(text) ? false : undefined), // Models that write LaTeX escape their prices.
    list: (text) => (/^ {0,3}\+/.test(text) ? undefined : false),
    blockquote: (text) => (/^ {0,3}>\s*[\d=>]/.test(text) ? undefined : false),
    /** The standard drops the cells that a row has beyond the header's, as when one holds "|x|". */
    table(text) {
      const [header, ...rows] = this.rules.block.table.exec(text)?.[0].trim().split("\n") ?? [];
      return rows.some((row) => cellsIn(row) > cellsIn(header)) ? undefined : false;
    },
  },
  renderer: {
    text: (token) => (token.tokens ? false : escaped(token.text).replace(HYPHENATED_CODE, '<span class="whole">$&</span>')),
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
export const toHtml = (text) => marked.parse(text);
