#include "jfr/write/types.h"

#include "event/table.h"
#include "util/array.h"

static const struct jvmsnoop_field active_setting_fields[] = {
	{"startTime", "Start Time", NULL, JVMSNOOP_TIME},
	{"id", "Event Id", NULL, JVMSNOOP_INTEGER},
	{"name", "Setting Name", NULL, JVMSNOOP_STRING},
	{"value", "Setting Value", NULL, JVMSNOOP_STRING},
};

const struct jvmsnoop_type jfr_active_setting_type = {
	.name = "jdk.ActiveSetting",
	.label = "Recording Setting",
	.category = "Flight Recorder",
	.fields = active_setting_fields,
	.field_count = ARRAY_SIZE(active_setting_fields),
};

static const struct jvmsnoop_field heap_summary_fields[] = {
	{"startTime", "Start Time", NULL, JVMSNOOP_TIME},
	{"gcId", "GC Identifier", NULL, JVMSNOOP_INTEGER, JVMSNOOP_FIELD_INT32},
	{"when", "When", NULL, JVMSNOOP_STRING},
	{"heapUsed", "Heap Used", NULL, JVMSNOOP_INTEGER, JVMSNOOP_FIELD_BYTES},
};

static const struct jvmsnoop_field young_collection_fields[] = {
	{"startTime", "Start Time", NULL, JVMSNOOP_TIME},
	{"duration", "Duration", NULL, JVMSNOOP_SPAN},
	{"gcId", "GC Identifier", NULL, JVMSNOOP_INTEGER, JVMSNOOP_FIELD_INT32},
};

const struct jvmsnoop_type jfr_view_types[] = {
	{"jdk.GCHeapSummary", "Heap Summary", NULL, CATEGORY_GC "/Heap", heap_summary_fields,
	 ARRAY_SIZE(heap_summary_fields)},
	{"jdk.YoungGarbageCollection", "Young Garbage Collection", NULL, CATEGORY_GC "/Collector",
	 young_collection_fields, ARRAY_SIZE(young_collection_fields)},
};
