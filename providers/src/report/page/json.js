// Reads JSON for display. Unlike `JSON.parse`, it keeps long numbers exact and keys in their order.

const JSON_TOKEN = /\s*("[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|-?\d[\d.eE+-]*|true|false|null)/y;
const DEEPEST = 100;
const COLOUR_CODE = /\p{Cc}\[[\d;:]*[mK]/gu;
/** Control characters but tabs and line breaks, and those that reorder the text around them. */
const UNPRINTABLE = /[^\P{Cc}\t\n]|[\u2028-\u202e\u2066-\u2069]/gu;

/**
 * The content of a string, made printable as the Rust side makes all other text.
 * @param {string} token
 */
function stringContent(token) {
  if (!token.includes("\\")) return token.slice(1, -1);
  // A character that the Rust side has spelled out, as `\u{202e}`, stays so.
  const valid = token.replace(/\\u\{|\\./g, (start) => (start === "\\u{" ? `\\${start}` : start));
  return /** @type {string} */ (JSON.parse(valid))
    .replaceAll("\r\n", "\n")
    .replace(COLOUR_CODE, (code) => (code.startsWith("\x1b") ? "" : code))
    .replace(UNPRINTABLE, (it) => `\\u{${it.charCodeAt(0).toString(16)}}`);
}

/**
 * The list or object that `text` is the JSON of, or else `text` itself.
 * @param {string} text
 * @returns {Value}
 */
export function decoded(text) {
  if (!/^\s*[{[]/.test(text)) return text;
  let end = 0;
  const next = () => {
    JSON_TOKEN.lastIndex = end;
    const token = JSON_TOKEN.exec(text)?.[1];
    if (!token) throw new SyntaxError();
    end = JSON_TOKEN.lastIndex;
    return token;
  };
  /**
   * @param {string} close
   * @param {(token: string) => void} readMember
   */
  const readMembers = (close, readMember) => {
    let token = next();
    while (token !== close) {
      readMember(token);
      token = next();
      if (token === ",") token = next();
      else if (token !== close) throw new SyntaxError();
    }
  };
  /** @type {(token: string, depth: number) => Value} */
  const read = (token, depth) => {
    if (depth > DEEPEST || "]},:".includes(token)) throw new SyntaxError();
    if (token === "[") {
      /** @type {Value[]} */
      const list = [];
      readMembers("]", (first) => list.push(read(first, depth + 1)));
      return list;
    }
    if (token === "{") {
      /** @type {Fields} */
      const fields = new Map();
      readMembers("}", (key) => {
        const name = stringContent(key);
        // A repeated key would hide a value.
        if (!key.startsWith('"') || fields.has(name) || next() !== ":") throw new SyntaxError();
        fields.set(name, read(next(), depth + 1));
      });
      return fields;
    }
    return token.startsWith('"') ? stringContent(token) : { literal: token };
  };
  try {
    const value = read(next(), 0);
    return text.slice(end).trim() ? text : value;
  } catch {
    return text;
  }
}

/**
 * Every string and literal in `value`, without the keys. JSON inside a string is decoded too.
 * @param {Value} value
 * @returns {string[]}
 */
export function leaves(value) {
  const inner = typeof value === "string" ? decoded(value) : value;
  if (typeof inner === "string") return [inner];
  return "literal" in inner ? [inner.literal] : [...inner.values()].flatMap(leaves);
}
