// What is chosen lives in the address, after the #, so that it can be linked to and gone
// back from: a campaign by its build, and a seed by its SHA-256.

export function addressed() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return { campaign: fields.get("campaign") ?? "", seed: fields.get("seed") ?? "" };
}

export const addressOf = (campaign, seed) => `#${new URLSearchParams(seed ? { campaign, seed } : { campaign })}`;

export function go(campaign, seed) {
  location.hash = addressOf(campaign, seed);
}

// settle spells out what the address already meant. It adds no step to the browser's history.
export function settle(campaign, seed) {
  history.replaceState(null, "", addressOf(campaign, seed));
}
