"""Email: a mailbox that is read over IMAP, and replies that leave by SMTP."""
