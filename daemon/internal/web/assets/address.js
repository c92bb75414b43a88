// What is chosen lives in the address, after the #, so that it can be linked to and gone
// back from: a campaign by its build, a seed by its SHA-256, and a line as PATH:NUMBER.

export function addressed() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(["campaign", "seed", "line"].map((name) => [name, fields.get(name) ?? ""]));
}

// Within one campaign, what a change does not name stays.
export function addressOf(change) {
  const now = addressed();
  const kept = !change.campaign || change.campaign === now.campaign ? now : {};
  return `#${new URLSearchParams(Object.entries({ ...kept, ...change }).filter(([, value]) => value))}`;
}

export function go(change) {
  location.hash = addressOf(change);
}

// settle spells out what the address already meant. It adds no step to the browser's history.
export function settle(change) {
  history.replaceState(null, "", addressOf({ ...addressed(), ...change }));
}
