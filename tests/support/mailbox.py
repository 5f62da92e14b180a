"""A real Dovecot on loopback, which takes any user with one password."""

import grp
import imaplib
import os
import pwd
import socket

from tests.support.databases import _Database, program

PASSWORD = "pass/word"
CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl = no
auth_failure_delay = 0
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
mail_location = maildir:{folder}/mail/%u
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%u
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
"""


class Dovecot(_Database):
    def new_url(self):
        return f"imap://help{next(self._numbers)}@shop.test:pass%2Fword@127.0.0.1:{self.port}"

    def signed_in(self, url):
        client = imaplib.IMAP4("127.0.0.1", self.port)
        client.login(url.removeprefix("imap://").partition(":")[0], PASSWORD)
        client.select()
        return client

    def _prepare(self):
        super()._prepare()
        self._leave_root()
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        if "user" in self._options:
            self._options |= {"group": account.pw_gid, "extra_groups": []}
        names = {"user": account.pw_name, "group": grp.getgrgid(account.pw_gid).gr_name}
        config = CONFIG.format(folder=self.folder, port=self.port, password=PASSWORD, **names)
        (self.folder / "dovecot.conf").write_text(config)

    def _command(self):
        return [program("dovecot"), "-F", "-c", self.folder / "dovecot.conf"]

    def _is_up(self):
        assert self._process.poll() is None, "Dovecot did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
