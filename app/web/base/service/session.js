// Who is signed in, and what they may do.

import { call } from "./api.js";
import { state } from "./store.js";

const ROLES = ["search", "write", "admin"];

/** @param {Role} role */
export const may = (role) => ROLES.indexOf(state.key?.role ?? "") >= ROLES.indexOf(role);

/** @param {CollectionInfo} collection */
export const hasPictures = (collection) => collection.features !== "vectors";

/** @param {CollectionInfo} collection */
export const nounOf = (collection) => (hasPictures(collection) ? "image" : "vector");

/** @param {"Bearer" | "Ticket"} scheme For a key, or for the link that the service prints. @param {string} secret */
export const signIn = (scheme, secret) =>
  call("POST", "v1/session", undefined, { Authorization: `${scheme} ${secret}` });

/** Sign out, and load the page anew, so that the next user finds nothing of this one's. */
export async function signOut() {
  await call("DELETE", "v1/session");
  history.replaceState(null, "", location.pathname);
  location.reload();
}
