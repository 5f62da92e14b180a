"""Every channel. To add one, write a subclass of `Messenger` and list it here."""

from threadkeep.channels.chatwoot.channel import Chatwoot
from threadkeep.channels.email.channel import Email
from threadkeep.channels.messenger import Messenger
from threadkeep.channels.telegram import Telegram
from threadkeep.channels.whatsapp import WhatsApp

CHANNELS: tuple[type[Messenger], ...] = (Chatwoot, Email, Telegram, WhatsApp)
