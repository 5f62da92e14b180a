"""Every channel. To add one, write a subclass of `Messenger` and list it here."""

from threadkeep.channels.chatwoot.channel import Chatwoot
from threadkeep.channels.messenger import Messenger

CHANNELS: tuple[type[Messenger], ...] = (Chatwoot,)
