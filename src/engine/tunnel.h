/*
 * A connection carried by ssh. libcurl 7.88 cannot adopt a connected socket, so it connects to an
 * abstract one that listens for just that moment, and ssh is started on the accepted end.
 */
#pragma once

#include "engine/child.h"

/* Zero is a closed tunnel. */
typedef struct {
    char name[33]; /* of the abstract socket */
    bool listening;
    int listener;
    mf_child ssh;
} mf_tunnel;

/* Ends the last connection, and gets ready for libcurl's next. Returns -1 with errno set. */
int mf_tunnel_listen(mf_tunnel *tunnel);
/* Starts ssh if libcurl has connected. Returns -1 with errno set. */
int mf_tunnel_accept(mf_tunnel *tunnel, char *const argv[]);
void mf_tunnel_close(mf_tunnel *tunnel);
