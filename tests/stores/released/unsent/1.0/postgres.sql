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
CREATE TABLE public.threadkeep_secrets (
    name character varying NOT NULL,
    value character varying NOT NULL
);
CREATE TABLE public.threadkeep_version (
    version_num character varying(32) NOT NULL
);
INSERT INTO public.threadkeep_conversations VALUES ('e650773c43109ad08035c571a2d09a01', 10, 1798703017.63913, '{"id":"e650773c43109ad08035c571a2d09a01","user":"ada","created_at":"2026-12-31T07:43:35.644071Z","updated_at":"2026-12-31T07:43:36.470312Z","status":"human","intent":"other","turns":2,"title":"I want a human","revision":10,"version":2,"last_id":5,"intents":["other"],"strain":{"turns":1,"moods":[false],"through":1},"handoff":{"reason":"requested","since":"2026-12-31T07:43:36.248874Z","operator":"Dana"},"handoffs":1,"promises":["Your lamp is on its way."],"address":"ada@home.test","outbox":[{"id":"msg_eafa6d33424e55a2ed57b54a","channel":"operator_mail","body":{"reason":"requested"},"due":"2026-12-31T07:43:37.639130Z","attempts":1},{"id":"msg_50b3fa34d971c286e08545af","channel":"customer_mail","body":{"operator":"Dana","text":"Your lamp is on its way."},"due":"2026-12-31T07:43:37.699936Z","attempts":1}]}');
INSERT INTO public.threadkeep_derived VALUES ('e650773c43109ad08035c571a2d09a01', 'trace', 2, '\x7b226174223a22323032362d31322d33315430373a34333a33352e3931373732395a222c22706c616e223a2268616e645f6f766572222c22627564676574223a333030307d');
INSERT INTO public.threadkeep_derived VALUES ('e650773c43109ad08035c571a2d09a01', 'trace', 4, '\x7b226174223a22323032362d31322d33315430373a34333a33362e3335323236335a222c22706c616e223a22736179222c22627564676574223a333030307d');
INSERT INTO public.threadkeep_labels VALUES ('all', '20261231074335644071e650773c43109ad08035c571a2d09a01', 'e650773c43109ad08035c571a2d09a01');
INSERT INTO public.threadkeep_labels VALUES ('intent:d9298a10d1b0735837dc4bd85dac641b', '20261231074335644071e650773c43109ad08035c571a2d09a01', 'e650773c43109ad08035c571a2d09a01');
INSERT INTO public.threadkeep_labels VALUES ('status:79a5478768d2447431a90f7f4549df73', '20261231074335644071e650773c43109ad08035c571a2d09a01', 'e650773c43109ad08035c571a2d09a01');
INSERT INTO public.threadkeep_labels VALUES ('user:fdee430d40bd57deeac186cd9790033d', '20261231074335644071e650773c43109ad08035c571a2d09a01', 'e650773c43109ad08035c571a2d09a01');
INSERT INTO public.threadkeep_messages VALUES ('e650773c43109ad08035c571a2d09a01', 1, NULL, '{"id":1,"role":"user","text":"I want a human","at":"2026-12-31T07:43:35.767995Z"}');
INSERT INTO public.threadkeep_messages VALUES ('e650773c43109ad08035c571a2d09a01', 2, NULL, '{"id":2,"role":"assistant","text":"I''ve asked a person from our team to join. They will see this conversation and reply here. If you leave, type your email address first and we''ll send the reply there.","at":"2026-12-31T07:43:36.249005Z","reply_to":1,"wording":"authored"}');
INSERT INTO public.threadkeep_messages VALUES ('e650773c43109ad08035c571a2d09a01', 3, NULL, '{"id":3,"role":"user","text":"ada@home.test","at":"2026-12-31T07:43:36.336541Z"}');
INSERT INTO public.threadkeep_messages VALUES ('e650773c43109ad08035c571a2d09a01', 4, NULL, '{"id":4,"role":"assistant","text":"If you have left by then, we''ll email the reply to ada@home.test.","at":"2026-12-31T07:43:36.448598Z","reply_to":3,"wording":"authored"}');
INSERT INTO public.threadkeep_messages VALUES ('e650773c43109ad08035c571a2d09a01', 5, NULL, '{"id":5,"role":"operator","text":"Your lamp is on its way.","at":"2026-12-31T07:43:36.470261Z","author":"Dana"}');
INSERT INTO public.threadkeep_secrets VALUES ('signing', 'a5760e33bb80e8f652e0b6c294641c88eb010e6bc53f3a5e9c6b24031d4a1f33');
INSERT INTO public.threadkeep_version VALUES ('0001');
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
ALTER TABLE ONLY public.threadkeep_secrets
    ADD CONSTRAINT threadkeep_secrets_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.threadkeep_version
    ADD CONSTRAINT threadkeep_version_pkc PRIMARY KEY (version_num);
CREATE INDEX threadkeep_due ON public.threadkeep_conversations USING btree (due_at);
CREATE UNIQUE INDEX threadkeep_keys ON public.threadkeep_messages USING btree (conversation, key);
