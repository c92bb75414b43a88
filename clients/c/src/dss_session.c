/* The conversation with the daemon. Whatever cannot be said at once is noted as
 * owed, and dss_pump tries again. */
#include "dss_private.h"

enum {
  DSS_SENDING_BUDGET = 4 * DSS_MS, /* for records, in one call */
  DSS_RETRY = 250 * DSS_MS,
  DSS_RETRY_REFUSED = 10 * DSS_SECOND, /* after a quarrel, which would only repeat */
  DSS_MAX_PACKETS = 16,                /* read in one call */
  DSS_REPORT_INTERVAL = DSS_SECOND,
  DSS_DOORBELL_INTERVAL = 100 * DSS_MS, /* waking the daemon costs it more than taking a record in */
};

static void dss_tell_outage(struct dss_client *client, const char *why) {
  if (!client->outage_told)
    dss_warn(&client->outage, "no scheduler at %s (%s); fuzzing in the fuzzer's own order until one answers",
             client->socket_path, why);
  client->outage_told = true;
}

void dss_charge_time(struct dss_client *client) {
  if (!client->charged_until) return;
  uint64_t now = dss_now();
  client->unreported.micros += now - client->charged_until;
  if (client->session.lease.picked) client->unreported.steered += now - client->charged_until;
  client->charged_until = now;
}

static void dss_disconnect(struct dss_client *client, const char *why, uint64_t pause) {
  /* A forked child may hold the socket too, and would keep the lease alive. */
  shutdown(client->link.socket, SHUT_RDWR);
  dss_link_close(&client->link);
  free(client->session.record.data);
  dss_charge_time(client);
  client->session = (struct dss_session){0};
  client->connect_at = dss_now() + pause;
  dss_tell_outage(client, why);
}

bool dss_send(struct dss_client *client) {
  if (!dss_link_send(&client->link, &client->out)) return false;
  client->session.owes_doorbell = false; /* any packet is one */
  client->session.doorbell_at = dss_now() + DSS_DOORBELL_INTERVAL;
  return true;
}

void dss_connect(struct dss_client *client) {
  client->connect_at = dss_now() + DSS_RETRY;
  int error = dss_link_connect(&client->link, client->socket_path);
  if (error) {
    dss_tell_outage(client, error == EPERM ? "it belongs to another user" : strerror(error));
    return;
  }
  client->session.hello = ++client->session.last_id;
  dss_encode_hello(&client->out, client->session.hello, &client->identity);
  if (!dss_send(client)) dss_disconnect(client, strerror(errno), DSS_RETRY);
}

static bool dss_on_welcome(struct dss_client *client, const struct dss_message *message, int fd) {
  if (message->version != DSS_VERSION || !dss_link_map_ring(&client->link, fd)) return false;
  client->session.hello = 0;
  dss_mark_all_unsent(&client->entries);
  if (client->outage_told) dss_warn(&client->recovery, "attached to %s", client->socket_path);
  client->outage_told = false;
  return true;
}

static struct dss_partners dss_still_held(struct dss_client *client, const struct dss_partners *named) {
  struct dss_partners held = {0};
  for (size_t i = 0; i < named->count; i++)
    if (dss_seed_of(&client->entries, named->entries[i])) held.entries[held.count++] = named->entries[i];
  return held;
}

static void dss_on_pick(struct dss_client *client, const struct dss_message *message) {
  struct dss_session *session = &client->session;
  if (!session->waiting || !dss_seed_of(&client->entries, message->entry)) {
    session->declined = (struct dss_result){.owed = true, .lease = message->id};
    session->declined.round.outcome = session->waiting ? DSS_REFUSED : DSS_ABANDONED;
    return;
  }
  dss_charge_time(client);
  session->lease = (struct dss_lease){.id = message->id, .picked = true, .pick = {(uint32_t)message->entry, message->micros}};
  session->lease.partners = dss_still_held(client, &message->partners);
  session->lease.donors = dss_still_held(client, &message->donors);
  session->lease.explore = message->explore;
}

/* Returns false if the daemon broke the protocol. */
static bool dss_on_message(struct dss_client *client, const struct dss_message *message, int fd) {
  struct dss_session *session = &client->session;
  session->just_heard_error = dss_text_is(message->op, "error");
  if (session->just_heard_error)
    dss_warn(&client->daemon_error, "the scheduler says: %.*s", (int)message->text.size, message->text.data);
  if (!message->id) return true;

  if (message->id == session->hello && dss_text_is(message->op, "welcome")) return dss_on_welcome(client, message, fd);
  if (message->id == session->next) {
    session->next = 0;
    if (dss_text_is(message->op, "pick")) dss_on_pick(client, message);
    else if (dss_text_is(message->op, "choose") && session->waiting)
      session->lease = (struct dss_lease){.id = message->id, .pick.micros = message->micros};
  } else if (message->id == session->settle) {
    session->settle = 0;
  } else if (message->id == session->fetch) {
    session->fetch = 0;
    if (!dss_text_is(message->op, "inputs") || !message->count) return true;
    session->owes_fetch = true;
    return dss_add_batch(&client->offers, fd, message->count);
  }
  return true;
}

static void dss_receive(struct dss_client *client) {
  for (int packets = 0; packets < DSS_MAX_PACKETS && client->link.socket >= 0; packets++) {
    int fd;
    enum dss_receipt receipt = dss_link_receive(&client->link, &client->in, &fd);
    if (receipt == DSS_NOTHING_YET) return;
    struct dss_message message;
    if (receipt == DSS_HUNG_UP)
      dss_disconnect(client, "it hung up", client->session.just_heard_error ? DSS_RETRY_REFUSED : DSS_RETRY);
    else if (!dss_decode(client->in.bytes, client->in.size, &message) || !dss_on_message(client, &message, fd))
      dss_disconnect(client, "it sent a message that this client cannot use", DSS_RETRY_REFUSED);
    if (fd >= 0) close(fd);
  }
}

bool dss_has_backlog(const struct dss_client *client) {
  return client->entries.unsent || client->session.record.data;
}

static void dss_write_records(struct dss_client *client) {
  struct dss_session *session = &client->session;
  if (!client->link.ring || !dss_has_backlog(client)) return;
  for (uint64_t deadline = dss_now() + DSS_SENDING_BUDGET; dss_now() < deadline;) {
    if (!session->record.data && !dss_next_record(&client->entries, &session->record)) return;
    size_t left = session->record.size - session->record_sent;
    ssize_t sent = dss_link_write(&client->link, session->record.data + session->record_sent, left);
    if (sent < 0) {
      dss_disconnect(client, "it moved its ring cursor out of bounds", DSS_RETRY_REFUSED);
      return;
    }
    session->owes_doorbell |= sent > 0;
    session->record_sent += (size_t)sent;
    if ((size_t)sent < left) return;
    free(session->record.data);
    session->record.data = NULL;
    session->record_sent = 0;
  }
}

static bool dss_send_result(struct dss_client *client, struct dss_result *result) {
  if (!result->owed) return true;
  dss_encode_done(&client->out, result);
  result->owed = !dss_send(client);
  return !result->owed;
}

/* A fallback is reported at once, and all else with the heartbeat. */
static bool dss_send_report(struct dss_client *client) {
  uint64_t now = dss_now();
  if (now < client->session.report_at && !client->unreported.fallbacks) return true;
  dss_charge_time(client);
  struct dss_report report = {
      .tally = client->unreported,
      .observing = client->observing,
      .queued = client->queued > client->entries.published ? client->queued : client->entries.published,
      .starting = !client->charged_until,
  };
  dss_encode_report(&client->out, &report);
  if (!dss_send(client)) return false;
  client->unreported = (struct dss_tally){0};
  client->session.report_at = now + DSS_REPORT_INTERVAL;
  return true;
}

/* Sends the owed packets, until the socket is full. */
static void dss_pay_debts(struct dss_client *client) {
  struct dss_session *session = &client->session;
  if (!client->link.ring) return;
  if (!dss_send_result(client, &session->declined) || !dss_send_result(client, &session->result)) return;
  if (!dss_send_report(client)) return;

  uint64_t offered = __atomic_load_n(&client->link.ring->offered, __ATOMIC_RELAXED);
  if ((session->owes_fetch || offered != session->offered_seen) && !session->fetch &&
      dss_offers_have_room(&client->offers)) {
    dss_encode(&client->out, "fetch", ++session->last_id);
    if (!dss_send(client)) return;
    session->fetch = session->last_id;
    session->offered_seen = offered;
    session->owes_fetch = false;
  }
  if (session->owes_doorbell && (dss_has_backlog(client) || dss_now() >= session->doorbell_at)) {
    dss_encode(&client->out, "ring", 0);
    dss_send(client);
  }
}

void dss_flush(struct dss_client *client) {
  dss_write_records(client);
  dss_pay_debts(client);
}

void dss_pump(struct dss_client *client) {
  if (client->link.socket < 0 && dss_now() >= client->connect_at) dss_connect(client);
  dss_receive(client);
  dss_flush(client);
}

bool dss_listen(struct dss_client *client, uint64_t micros) {
  struct pollfd readable = {.fd = client->link.socket, .events = POLLIN};
  struct timespec timeout = {.tv_nsec = (long)micros * 1000};
  bool interrupted = ppoll(&readable, 1, &timeout, NULL) < 0;
  dss_receive(client);
  return !interrupted;
}

void dss_await(struct dss_client *client, const uint64_t *request) {
  uint64_t now = dss_now();
  for (uint64_t deadline = now + client->patience; *request && now < deadline; now = dss_now())
    dss_listen(client, deadline - now);
}
