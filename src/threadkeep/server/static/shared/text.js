/** Every sentence that the chat itself shows, in English. The bot's own words come from the server. */

export const say = {
  // The frame
  chatWith: (name) => `Chat with ${name}`,
  andUnread: (count) => `, ${count} unread`,
  closeChat: "Close the chat",
  connecting: "Connecting…",
  smallPrint: "AI can make mistakes.",
  talkToPerson: "Talk to a person",
  loadingModel: "Loading the model",
  gettingReady: "Getting ready",
  welcome: "How can I help?",
  replyStyle: "Reply style",

  // Who is chatting
  signIn_required: "Please sign in to chat.",
  signIn_expired: "Your sign-in has expired. Please sign in again.",
  signIn_ended: "You have been signed out. Please sign in again to go on.",
  signIn_earlier: "You are not signed in. Sign in to see your earlier conversations.",
  continueAsGuest: "Continue as a guest",
  guestWrote: "Someone wrote here before you signed in. Is that chat yours?",
  addToAccount: "Add it to my account",
  notMine: "Not mine, forget it",
  linkNotHere: "To open that conversation, sign in, or use the browser in which you began it.",

  // The list
  conversations: "Conversations",
  conversationsUnread: (unread) => `Conversations, ${unread} unread`,
  newConversation: "New conversation",
  backToChat: "Back to the chat",
  showMore: "Show more",
  noConversations: "Your conversations will appear here.",
  untitled: "Untitled conversation",
  unread: (count) => `${count} new`,
  unsent: "Not sent",
  deleteNamed: (title) => `Delete ${title}`,
  confirmDelete: (title) => `Delete “${title}” for good?`,
  delete: "Delete",
  keep: "Keep",

  // Messages
  you: "You",
  messages: "Messages",
  showEarlier: "Show earlier messages",
  sources: "Sources",
  writing: (name) => `${name} is writing`,
  outage: "Standard reply: the AI is unavailable",
  inspect: "Inspect",
  code: "Code",
  table: "Table",
  formula: "Formula",
  copy: "Copy",
  copied: "Copied",

  // Writing and answering
  write: "Write a message",
  send: "Send",
  stop: "Stop",
  tooLong: (limit) => `A message can be at most ${limit} characters.`,
  yourAnswer: "Your answer",
  yes: "Yes",
  no: "No",
  didThisHelp: "Did this help?",
  solved: "Solved, end the chat",
  notHelpful: "This didn’t help",

  // Photos and files
  attachments: "Attachments",
  attach: "Attach a photo or a file",
  takePhoto: "Take a photo",
  uploading: (name) => `Uploading ${name}`,
  removeFile: (name) => `Remove ${name}`,
  close: "Close",
  tooManyFiles: (limit) => `A message can have at most ${limit} attachments.`,
  fileTooLarge: (limit) => `That file is larger than the limit of ${limit}.`,
  fileFailed: "A file could not be attached. Remove it to send the rest.",

  // When something goes wrong
  unreachable: "The server cannot be reached. Check your connection.",
  reconnecting: "Reconnecting…",
  connectionLost: "The connection was lost. Your message is saved, and the reply will appear here.",
  notSent: (reason) => `Not sent. ${reason}`,
  gone: "That conversation no longer exists, so your message was not sent.",
  retry: "Retry",
  edit: "Edit",

  // With a person
  waiting: "Waiting for a person to join.",
  chattingWith: (operator) => `You are chatting with ${operator}.`,
  resolved: "Resolved. Write again if you need anything else.",
  backToBot: "Back to the bot",
  emailMe: "Email me replies that I miss",
  emailAddress: "Your email address",
  emailsGoTo: (address) => `Replies that you miss go to ${address}`,
  addressRefused: (address) => `We could not deliver to ${address}`,
  save: "Save",
  cancel: "Cancel",
  change: "Change",
  stopEmails: "Stop emails",
};

/** Show the chat under `root` in the profile's language. A sentence has one blank at most. */
export function speak({ language, direction, text }, root) {
  Object.assign(root, { lang: language, dir: direction });
  for (const [name, words] of Object.entries(text))
    say[name] = typeof say[name] === "function" ? (value) => words.replace(/\{\w+\}/g, () => value) : words;
}
