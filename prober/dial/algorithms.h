/* OpenSSL, set up to know what a Go program knows and no more. */
#pragma once

/* Call it once, after memory_install and before OpenSSL or libcurl is used. */
void algorithms_install(void);
