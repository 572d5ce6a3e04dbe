/* Lets a server's TLS connections in, and limits their number and their time, which libevent's HTTP
 * server does not. */
#pragma once

#include <event2/listener.h>
#include <openssl/ssl.h>

typedef struct Door Door;

/* It pauses `listener` while it makes room. */
Door *door_new(struct evconnlistener *listener);
/* Connections may outlive it. */
void door_free(Door *door);

/* For a connection that was just accepted, and whose socket is set next. */
struct bufferevent *door_admit(Door *door, SSL_CTX *context);
