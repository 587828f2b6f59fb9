/* A client of the counter library: `counters LIBRARY`. The types are GPUPerfAPI's own. */
#include "client.h"

typedef struct { GpaUInt32 type, value; } Attribute;
typedef struct { GpaUInt32 vendor, device, revision; Attribute* attributes; GpaUInt32 count; } Chip;
typedef struct { _Bool is_derived; union { const char* name; GpaUInt32 event[5]; }; } Wanted;

typedef struct {
    GpaUInt32 major_version, minor_version;
    void *get_version, *get_table;
#if GPA_RELEASE < 400
    GpaStatus (*open)(int api, Chip, GpaOpenContextFlags, unsigned char per_chip, void**);
#else
    GpaStatus (*open)(int api, GpaSessionSampleType, Chip, GpaOpenContextFlags, void**);
#endif
    GpaStatus (*close)(void*);
    GpaStatus (*count)(void*, GpaUInt32*);
    void* name;
    GpaStatus (*index)(void*, const Wanted*, GpaUInt32*);
    void *group, *description, *data_type, *usage;
    GpaStatus (*uuid)(void*, GpaUInt32, GpaUuid*);
    void *sample_type, *info;
    GpaStatus (*compute)(void*, GpaUInt32, const GpaUInt64*, GpaUInt32, double*);
    GpaStatus (*pass_count)(void*, const GpaUInt32*, GpaUInt32, GpaUInt32*);
    void* by_pass;
#if GPA_RELEASE >= 402
    void *sample_types, *compute_stream;
#endif
} Table;

static Table table = {3, sizeof table};

static GpaStatus open_chip(Chip chip, GpaOpenContextFlags flags, void** context) {
    const int direct3d_12 = 1;
#if GPA_RELEASE < 400
    return table.open(direct3d_12, chip, flags, 1, context);
#else
    return table.open(direct3d_12, kGpaSessionSampleTypeDiscreteCounter, chip, flags, context);
#endif
}

int main(int count, char** arguments) {
    void* library = dlopen(arguments[1], RTLD_NOW);
    CHECK(library);
    CHECK(!((GpaGetFuncTablePtrType)dlsym(library, "GpaCounterLibGetFuncTable"))(&table));

    Attribute timer_of_25_mhz = {7, 25000000};
    const Chip rx_7900_xtx = {0x1002, 0x744c, 0xc8, &timer_of_25_mhz, 1};
    void *context, *with_events;
    GpaUInt32 number, all[118];
    CHECK(open_chip((Chip){0x10de}, 0, &context) == kGpaStatusErrorHardwareNotSupported);
    CHECK(!open_chip(rx_7900_xtx, kGpaOpenContextEnableHardwareCountersBit, &with_events));
    CHECK(!table.count(with_events, &number) && number > 200000);
    CHECK(!open_chip(rx_7900_xtx, 0, &context));
    CHECK(!table.count(context, &number) && number == 118);

    const GpaUInt64 ticks = 50;
    double nanoseconds;
    CHECK(!table.index(context, &(Wanted){1, {"GPUTime"}}, &number));
    CHECK(!table.compute(context, number, &ticks, 1, &nanoseconds) && nanoseconds == 2000);

    struct { GpaUuid uuid; char after[8]; } room = {.after = "intact"};
    CHECK(!table.uuid(context, number, &room.uuid) && !strcmp(room.after, "intact"));
    CHECK(room.uuid.data_1 == 0xcbd338f2 && room.uuid.data_2 == 0xde6c && room.uuid.data_4[7] == 1);

    for (number = 0; number < 118; number++) all[number] = number;
    CHECK(!table.pass_count(context, all, 118, &number) && number == 10);
    CHECK(!table.close(context) && !table.close(with_events));
    puts("passed");
}
