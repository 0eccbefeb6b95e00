// A list of messages as turns of a chat, in the forms of OpenAI's and Anthropic's APIs. A field that
// is not known here is shown as any other value is.

import { paged } from "./controls.js";
import { el } from "./dom.js";

/** @typedef {(value: Value, options: ValueOptions) => Child} Draw Draws any value. */

const ROLES = ["system", "developer", "user", "assistant", "tool"];
const CALL_IDS = ["tool_call_id", "tool_use_id", "call_id", "id"];

/**
 * The first of these fields that is a string.
 * @param {Fields} fields
 * @param {...string} names
 */
function stringField(fields, ...names) {
  const values = names.map((name) => fields.get(name));
  return /** @type {string | undefined} */ (values.find((value) => typeof value === "string"));
}

/** @param {Fields} part */
const isCall = (part) =>
  part.has("function") || /_(use|call)$/.test(stringField(part, "type") ?? "");

/** @param {Fields} part */
const isResult = (part) =>
  /^(tool|function)$/.test(stringField(part, "role") ?? "") ||
  /_(result|call_output)$/.test(stringField(part, "type") ?? "");

/** @param {Value} value */
const isEmpty = (value) =>
  value === "" ||
  (typeof value !== "string" &&
    ("literal" in value ? value.literal === "null" : [...value].length === 0));

/**
 * @param {Value | undefined} value
 * @returns {Value[]}
 */
const asList = (value = []) => (isEmpty(value) ? [] : Array.isArray(value) ? value : [value]);

/**
 * The messages in `value`, if it is a conversation or one message.
 * @param {Value} value
 */
export function messagesOf(value) {
  const list = asList(value);
  const maps = list.filter((entry) => entry instanceof Map);
  const speaks = (/** @type {Fields} */ it) =>
    stringField(it, "role") !== undefined && (it.has("content") || it.has("tool_calls"));
  const isChat = maps.some(speaks) && maps.every((it) => it.has("role") || it.has("type"));
  return isChat && maps.length === list.length ? maps : undefined;
}

/**
 * The last text that the assistant wrote in a conversation anywhere in `value`. It is empty if the
 * assistant wrote none, and `undefined` if there is no conversation.
 * @param {Value} value
 * @returns {string | undefined}
 */
export function lastReply(value) {
  if (typeof value === "string" || "literal" in value) return undefined;
  const replies = messagesOf(value)?.filter((message) => message.get("role") === "assistant");
  if (!replies) return [...value.values()].map(lastReply).findLast((it) => it !== undefined);
  const textOf = (/** @type {Value} */ part) =>
    part instanceof Map ? (stringField(part, "text") ?? []) : typeof part === "string" ? part : [];
  const texts = replies.map((reply) => asList(reply.get("content")).flatMap(textOf).join("\n\n"));
  return texts.findLast(Boolean) ?? "";
}

/**
 * The name of the tool of each call, by the call's ID.
 * @param {Fields[]} messages
 */
function toolNames(messages) {
  const parts = messages.flatMap((it) => [
    it,
    ...asList(it.get("content")),
    ...asList(it.get("tool_calls")),
  ]);
  const calls = parts.filter((part) => part instanceof Map).filter(isCall);
  const named = calls.map(callFields).filter((call) => stringField(call, ...CALL_IDS));
  return new Map(named.map((call) => [stringField(call, ...CALL_IDS), stringField(call, "name")]));
}

/**
 * The fields of a call, with those that are nested under `function`.
 * @param {Fields} call
 * @returns {Fields}
 */
const callFields = (call) =>
  new Map(
    [...call].flatMap(([key, it]) =>
      key === "function" && it instanceof Map ? [...it] : [[key, it]],
    ),
  );

/**
 * @param {Fields[]} messages
 * @param {Draw} draw
 */
export function conversation(messages, draw) {
  const tools = toolNames(messages);

  /** The fields that are not `shown` otherwise, and are not empty. */
  const others = (/** @type {Fields} */ fields, /** @type {string[]} */ ...shown) => {
    const known = ["role", "type", ...CALL_IDS, ...shown];
    const rest = [...fields].filter(([key, value]) => !known.includes(key) && !isEmpty(value));
    return rest.length > 0 && el("div.others", draw(new Map(rest), { folds: true }));
  };
  /**
   * @param {string} selector
   * @param {Child} title
   * @param {Fields} fields
   * @param {string[]} names The fields that may hold what it says.
   * @param {string[]} shown
   */
  const card = (selector, title, fields, names, ...shown) => {
    const values = names.flatMap((name) => fields.get(name) ?? []);
    const body = values.map((value) =>
      value instanceof Map && value.get("type") === "text" ? value.get("text") : value,
    );
    return el(
      `div.step${selector}`,
      el("header", title, el("span.id", stringField(fields, ...CALL_IDS))),
      body.map((value = "") => draw(value, { folds: true, isProse: selector === ".thought" })),
      others(fields, ...names, ...shown),
    );
  };
  const call = (/** @type {Fields} */ fields) => {
    const name = el("code", stringField(fields, "name", "type"));
    return card(".call", ["Calls ", name], fields, ["arguments", "input"], "name");
  };
  const result = (/** @type {Fields} */ fields) => {
    const name = stringField(fields, "name") ?? tools.get(stringField(fields, ...CALL_IDS));
    const flag = fields.get("is_error");
    const failed = typeof flag === "object" && "literal" in flag && flag.literal === "true";
    const title = [failed ? "Error" : "Result", name && [" from ", el("code", name)]];
    return card(
      failed ? ".answer.error" : ".answer",
      title,
      fields,
      ["content", "output"],
      "name",
      "is_error",
    );
  };
  /** @type {(part: Value, folds: boolean) => Child} */
  const content = (part, folds) => {
    if (!(part instanceof Map)) return draw(part, { folds, isProse: true });
    if (isResult(part)) return result(part);
    if (isCall(part)) return call(callFields(part));
    if (/^(thinking|reasoning)$/.test(stringField(part, "type") ?? "")) {
      return card(".thought", "Thinking", part, ["thinking", "summary"], "signature");
    }
    const text = stringField(part, "text");
    return text === undefined
      ? draw(part, { folds: true })
      : [content(text, folds), others(part, "text")];
  };
  const turn = (/** @type {Fields} */ message) => {
    const role = stringField(message, "role");
    if (role === undefined || isResult(message))
      return el("li.turn.is-tool", content(message, true));
    const parts = [...asList(message.get("content")), ...asList(message.get("tool_calls"))];
    // One API has the user hand in the results of tools.
    const isTool = parts.length > 0 && parts.every((part) => part instanceof Map && isResult(part));
    const kind = isTool ? "tool" : ROLES.includes(role) ? role : "other";
    return el(
      `li.turn.is-${kind}`,
      !isTool && el("p.role", role),
      parts.map((part) => content(part, kind !== "assistant")),
      others(message, "content", "tool_calls"),
    );
  };
  const amounts = { total: messages.length, first: 500, noun: "message" };
  return paged(el("ol.chat"), amounts, (at) => turn(/** @type {Fields} */ (messages[at])));
}
