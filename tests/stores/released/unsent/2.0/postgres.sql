CREATE TABLE public.threadkeep_conversations (
    id character varying NOT NULL,
    revision integer NOT NULL,
    due_at double precision,
    record text NOT NULL
);
CREATE TABLE public.threadkeep_counters (
    name character varying NOT NULL,
    total bigint NOT NULL,
    ends_at double precision NOT NULL
);
CREATE TABLE public.threadkeep_derived (
    conversation character varying NOT NULL,
    kind character varying NOT NULL,
    message_id integer NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.threadkeep_labels (
    label character varying NOT NULL,
    "position" character varying NOT NULL,
    conversation character varying NOT NULL
);
CREATE TABLE public.threadkeep_messages (
    conversation character varying NOT NULL,
    id integer NOT NULL,
    key character varying,
    record text NOT NULL
);
CREATE TABLE public.threadkeep_records (
    key character varying NOT NULL,
    kind character varying NOT NULL,
    owner character varying,
    revision character varying NOT NULL,
    expires_at double precision,
    record text NOT NULL
);
CREATE TABLE public.threadkeep_secrets (
    name character varying NOT NULL,
    value character varying NOT NULL
);
CREATE TABLE public.threadkeep_tallies (
    slot integer NOT NULL,
    name character varying NOT NULL,
    lane integer NOT NULL,
    total bigint NOT NULL
);
CREATE TABLE public.threadkeep_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.threadkeep_words (
    "position" character varying NOT NULL,
    part integer NOT NULL,
    written_at double precision NOT NULL,
    words text NOT NULL
);
INSERT INTO public.threadkeep_conversations VALUES ('fd6b7701c8f3aa79e18858be0358352e', 8, 1798717938.260503, '{"id":"fd6b7701c8f3aa79e18858be0358352e","user":"ada","created_at":"2026-12-31T11:52:16.816088Z","updated_at":"2026-12-31T11:52:17.132909Z","status":"human","intent":"other","turns":2,"title":"I want a human","revision":8,"version":2,"last_id":5,"handoff":{"reason":"requested","since":"2026-12-31T11:52:17.034974Z","operator":"Dana"},"memory":{"promises":["Your lamp is on its way."]},"dialogue":{"triggers":{"turns":1,"moods":[false],"through":1}},"review":{"intents":["other"],"last":{"intent:other":"2026-12-31T11:52:17.108313Z","handoff":"2026-12-31T11:52:17.034987Z"},"logged":1,"handoffs":1,"assess_at":"2026-12-31T12:22:16.942362Z"},"customer":{"address":"ada@home.test","unread":2},"delivery":{"outbox":[{"id":"msg_28a8d5cc8d1989eb6b1bcdd1","channel":"operator_mail","body":{"reason":"requested"},"due":"2026-12-31T11:52:18.260503Z","attempts":1},{"id":"msg_48f463993563f847f6ca34d1","channel":"customer_mail","body":{"operator":"Dana","text":"Your lamp is on its way.","message_id":5,"attachments":[]},"due":"2026-12-31T11:52:27.132842Z"}],"undelivered":[{"channel":"operator_mail","cause":"unreachable","retrying":true}]}}');
INSERT INTO public.threadkeep_derived VALUES ('fd6b7701c8f3aa79e18858be0358352e', 'trace', 2, '\x7b226174223a22323032362d31322d33315431313a35323a31362e3938373938345a222c22706c616e223a2268616e645f6f766572222c22627564676574223a34303332352c226d6f766573223a5b2248616e644f7665723a20726571756573746564225d7d');
INSERT INTO public.threadkeep_derived VALUES ('fd6b7701c8f3aa79e18858be0358352e', 'trace', 4, '\x7b226174223a22323032362d31322d33315431313a35323a31372e3038383139335a222c22706c616e223a22736179222c22627564676574223a34303332352c226d6f766573223a5b224c6561766541646472657373225d7d');
INSERT INTO public.threadkeep_derived VALUES ('fd6b7701c8f3aa79e18858be0358352e', 'log', 1, '\x7b226b696e64223a22746f6f6b5f6f766572222c226279223a2244616e61222c226174223a22323032362d31322d33315431313a35323a31372e3133323035395a222c226166746572223a347d');
INSERT INTO public.threadkeep_labels VALUES ('unassessed', '20261231122216942362fd6b7701c8f3aa79e18858be0358352e', 'fd6b7701c8f3aa79e18858be0358352e');
INSERT INTO public.threadkeep_labels VALUES ('user:fdee430d40bd57deeac186cd9790033d', '20261231115216816088fd6b7701c8f3aa79e18858be0358352e', 'fd6b7701c8f3aa79e18858be0358352e');
INSERT INTO public.threadkeep_labels VALUES ('all', '20261231115216816088fd6b7701c8f3aa79e18858be0358352e', 'fd6b7701c8f3aa79e18858be0358352e');
INSERT INTO public.threadkeep_labels VALUES ('intent:d9298a10d1b0735837dc4bd85dac641b', '20261231115216816088fd6b7701c8f3aa79e18858be0358352e', 'fd6b7701c8f3aa79e18858be0358352e');
INSERT INTO public.threadkeep_labels VALUES ('status:79a5478768d2447431a90f7f4549df73', '20261231115216816088fd6b7701c8f3aa79e18858be0358352e', 'fd6b7701c8f3aa79e18858be0358352e');
INSERT INTO public.threadkeep_messages VALUES ('fd6b7701c8f3aa79e18858be0358352e', 1, NULL, '{"id":1,"role":"user","text":"I want a human","at":"2026-12-31T11:52:16.942248Z"}');
INSERT INTO public.threadkeep_messages VALUES ('fd6b7701c8f3aa79e18858be0358352e', 2, NULL, '{"id":2,"role":"assistant","text":"I''ve asked a person from our team to join. They will see this conversation and reply here. To get the reply by email if you leave, type your email address on its own.","at":"2026-12-31T11:52:17.035216Z","reply_to":1,"wording":"authored"}');
INSERT INTO public.threadkeep_messages VALUES ('fd6b7701c8f3aa79e18858be0358352e', 3, NULL, '{"id":3,"role":"user","text":"ada@home.test","at":"2026-12-31T11:52:17.076299Z"}');
INSERT INTO public.threadkeep_messages VALUES ('fd6b7701c8f3aa79e18858be0358352e', 4, NULL, '{"id":4,"role":"assistant","text":"If you have left by then, we''ll email the reply to ada@home.test.","at":"2026-12-31T11:52:17.108461Z","reply_to":3,"wording":"authored"}');
INSERT INTO public.threadkeep_messages VALUES ('fd6b7701c8f3aa79e18858be0358352e', 5, NULL, '{"id":5,"role":"operator","text":"Your lamp is on its way.","at":"2026-12-31T11:52:17.132800Z","author":"Dana"}');
INSERT INTO public.threadkeep_records VALUES ('owner:e3b0c44298fc1c149afbf4c8996fb924', 'owner', NULL, 'fa2a9252b6f124bb', NULL, '{"kind":"owner","name":"","value":{"id":"Desk"},"revision":"fa2a9252b6f124bb","written_at":"2026-12-31T11:52:19.824535Z"}');
INSERT INTO public.threadkeep_secrets VALUES ('signing', '3f82bc5221ee70b544e0361f2760d3859e93ae8c5823e3b30785c5085735b921');
INSERT INTO public.threadkeep_tallies VALUES (1998575, 'active', 0, 1);
INSERT INTO public.threadkeep_tallies VALUES (1998575, 'begun', 0, 1);
INSERT INTO public.threadkeep_tallies VALUES (1998575, 'handoff', 0, 1);
INSERT INTO public.threadkeep_tallies VALUES (1998575, 'intent:other', 0, 1);
INSERT INTO public.threadkeep_tallies VALUES (1998575, 'turns', 0, 2);
INSERT INTO public.threadkeep_version VALUES ('0004');
INSERT INTO public.threadkeep_words VALUES ('20261231115216816088fd6b7701c8f3aa79e18858be0358352e', 0, 1798717937.132909, ' ada other');
INSERT INTO public.threadkeep_words VALUES ('20261231115216816088fd6b7701c8f3aa79e18858be0358352e', 1, 1798717937.132909, ' i want a human ve asked person from our team to join they will see this conversation and reply here get the by email if you leave type your address on its own ada home test have left then we ll lamp is way dana hometest');
ALTER TABLE ONLY public.threadkeep_conversations
    ADD CONSTRAINT threadkeep_conversations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_counters
    ADD CONSTRAINT threadkeep_counters_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.threadkeep_derived
    ADD CONSTRAINT threadkeep_derived_pkey PRIMARY KEY (conversation, kind, message_id);
ALTER TABLE ONLY public.threadkeep_labels
    ADD CONSTRAINT threadkeep_labels_pkey PRIMARY KEY (label, "position");
ALTER TABLE ONLY public.threadkeep_messages
    ADD CONSTRAINT threadkeep_messages_pkey PRIMARY KEY (conversation, id);
ALTER TABLE ONLY public.threadkeep_records
    ADD CONSTRAINT threadkeep_records_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.threadkeep_secrets
    ADD CONSTRAINT threadkeep_secrets_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.threadkeep_tallies
    ADD CONSTRAINT threadkeep_tallies_pkey PRIMARY KEY (slot, name, lane);
ALTER TABLE ONLY public.threadkeep_version
    ADD CONSTRAINT threadkeep_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.threadkeep_words
    ADD CONSTRAINT threadkeep_words_pkey PRIMARY KEY ("position", part);
CREATE INDEX threadkeep_due ON public.threadkeep_conversations USING btree (due_at);
CREATE UNIQUE INDEX threadkeep_keys ON public.threadkeep_messages USING btree (conversation, key);
CREATE INDEX threadkeep_record_expiry ON public.threadkeep_records USING btree (expires_at);
CREATE INDEX threadkeep_record_kinds ON public.threadkeep_records USING btree (kind, key);
CREATE INDEX threadkeep_record_owners ON public.threadkeep_records USING btree (owner);
