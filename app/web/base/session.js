// Who is signed in, and what they may do.

import { call, get, remove } from "./api.js";

const ROLES = ["search", "write", "admin"];

export const session = { key: null, collections: [] };

export const may = (role) => ROLES.indexOf(session.key.role) >= ROLES.indexOf(role);
export const hasPictures = (collection) => collection.features !== "vectors";

/** `scheme` is Bearer for a key, and Ticket for the link that the service prints. */
export const signIn = (scheme, secret) =>
  call("POST", "v1/session", undefined, { Authorization: `${scheme} ${secret}` });

export async function signOut() {
  await remove("v1/session");
  location.reload();
}

export async function refreshSession() {
  const [key, collections] = await Promise.all([session.key ?? get("v1/me"), get("v1/collections")]);
  Object.assign(session, { key, collections: collections.items });
}
