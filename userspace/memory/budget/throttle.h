/* Governed mode: arms a JVM's files as it earns them, and sheds them when they cost too much. */
#pragma once

#include "memory/budget/guard.h"

void throttle_start(const struct guard *guard, struct guarded_jvm *jvm);
/* Settles the account, acts on it, and sets when the JVM is next due. */
void throttle_tend(struct guard *guard, struct guarded_jvm *jvm);
