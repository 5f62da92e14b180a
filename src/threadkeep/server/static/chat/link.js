/** The link in an email, which ends in `#threadkeep=` and a conversation's id. It is no proof of who opens it. */

export const linkedConversation = () => /^#threadkeep=([0-9a-f]{32})$/.exec(location.hash)?.[1];

export const dropLink = () => history.replaceState(history.state, "", location.pathname + location.search);

/** Where that link should lead. */
export const pageAddress = () => location.origin + location.pathname + location.search;
