// What the reader has chosen is kept in the address, after the `#`. So a reload, the Back button and
// a link that is sent to someone all show the same thing.

/** @type {((address: Address) => void)[]} */
const followers = [];

/** @returns {Address} */
const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

let currentAddress = readAddress();

export const address = () => currentAddress;

/**
 * The end of a link to `choices`.
 * @param {Address} choices
 */
export function fragment(choices) {
  const chosen = Object.entries(choices).filter(([, value]) => value);
  return `#${new URLSearchParams(chosen)}`;
}

/**
 * Calls `follower` once the page is drawn, and whenever the address changes.
 * @param {(address: Address) => void} follower
 */
export function follow(follower) {
  followers.push(follower);
}

function tellFollowers() {
  for (const follower of followers) follower(currentAddress);
}

/**
 * Changes some of the choices. An empty one is dropped.
 * @param {Address} change
 * @param {"pushState" | "replaceState"} how Whether Back undoes this change alone.
 */
export function go(change, how = "pushState") {
  const next = { ...currentAddress, ...change };
  if (fragment(next) === fragment(currentAddress)) return;
  currentAddress = next;
  try {
    history[how](null, "", fragment(next));
  } catch {
    // A frame may forbid it, and the page still works.
  }
  tellFollowers();
}

export function followAddress() {
  addEventListener("hashchange", () => {
    currentAddress = readAddress();
    tellFollowers();
  });
  tellFollowers();
}

/** @param {CaseId} row */
export const caseKey = ({ id, key }) => key ?? id;
