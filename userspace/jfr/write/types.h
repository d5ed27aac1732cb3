/* Types of the JDK's that our files declare only for the sake of other tools. */
#pragma once

#include "event/extension.h"

/* startTime, id, name, value. It is marked so that our own reader skips it. */
extern const struct jvmsnoop_type jfr_active_setting_type;
/* We have no such events, but `jfr view gc` shows nothing unless their types are declared. */
extern const struct jvmsnoop_type jfr_view_types[2];
