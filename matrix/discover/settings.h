/* A component's settings, wherever they are written, in the one form of flags. */
#pragma once

#include "matrix/discover/program.h"

/* Adds the flags that its configuration file and etcd's variables stand for. */
void settings_complete(Program *program, Lines *notices);
/* The program as the Node records it, with its listeners and serving certificate. */
Component settings_describe(const Program *program);
/* Where its main port is bound, by its flags and their defaults. Not for etcd. */
Address settings_main_listener(const Program *program);
