/* Seeded random calls on an API with one implicit list, against a model of the states. */
#include "client.h"

enum { CALLS = 20000, IDS = 4, NONE = -1 };

typedef struct {
    enum { NEW, RUNNING, ENDED } phase;
    int enabled, has_list, list_open, open_sample;
    /* Each sample's units of work, or NONE. */
    int units[IDS];
} Model;

static const Workload* api;
static GpaSessionId session;
static GpaCommandListId list;
static Model model;
static int results_read;

static void replace_session(GpaContextId context) {
    if (session) OK(GpaDeleteSession(session));
    OK(GpaCreateSession(context, kGpaSessionSampleTypeDiscreteCounter, &session));
    model = (Model){NEW, .open_sample = NONE, .units = {NONE, NONE, NONE, NONE}};
}

/* The status of a call on the last list: that of its id, or else this one. */
static int on_list(int status) {
    if (!list) return kGpaStatusErrorNullPointer;
    return model.has_list ? status : kGpaStatusErrorCommandListNotFound;
}

/* Makes the call, and says whether it was to succeed. */
#define STEP(status, call) ({ int expected_ = status; RETURNS(expected_, call); !expected_; })

static void change_state(int choice) {
    const int started = model.phase != NEW, running = model.phase == RUNNING;
    if (choice == 0) {
        model.enabled |= STEP(started         ? kGpaStatusErrorCannotChangeCountersWhenSampling
                              : model.enabled ? kGpaStatusErrorAlreadyEnabled : 0,
                              GpaEnableCounterByName(session, api->counter));
    } else if (choice == 1) {
        if (STEP(started          ? kGpaStatusErrorSessionAlreadyStarted
                 : !model.enabled ? kGpaStatusErrorNoCountersEnabled : 0, GpaBeginSession(session)))
            model.phase = RUNNING;
    } else if (choice == 2) {
        if (STEP(!running          ? kGpaStatusErrorSessionNotStarted
                 : model.list_open ? kGpaStatusErrorCommandListAlreadyStarted : 0,
                 GpaBeginCommandList(session, 0, NULL, kGpaCommandListNone, &list)))
            model.has_list = model.list_open = 1;
    } else if (choice == 3 && model.open_sample == NONE) {
        STEP(on_list(model.list_open ? 0 : kGpaStatusErrorCommandListAlreadyEnded),
             GpaEndCommandList(list));
        model.list_open = 0;
    } else if (choice == 4) {
        if (STEP(!running          ? kGpaStatusErrorSessionNotStarted
                 : !model.has_list ? kGpaStatusErrorNotEnoughPasses
                 : model.list_open ? kGpaStatusErrorCommandListNotEnded : 0, GpaEndSession(session)))
            model.phase = ENDED;
    }
}

static void use_sample(int choice, int id) {
    GpaUInt64 value;
    if (choice == 0) {
        const int free = model.list_open && model.open_sample == NONE && model.units[id] == NONE;
        if (STEP(on_list(free ? 0 : kGpaStatusErrorFailed), GpaBeginSample(id, list)))
            model.units[model.open_sample = id] = 0;
    } else if (choice == 1) {
        STEP(on_list(model.open_sample != NONE ? 0 : kGpaStatusErrorFailed), GpaEndSample(list));
        model.open_sample = NONE;
    } else if (choice == 2) {
        api->work(NULL, id + 1);
        if (model.open_sample != NONE) model.units[model.open_sample] += id + 1;
    } else if (STEP(model.phase == RUNNING    ? kGpaStatusErrorSessionNotEnded
                    : model.units[id] == NONE ? kGpaStatusErrorSampleNotFound : 0,
                    GpaGetSampleResult(session, id, sizeof value, &value))) {
        CHECK(value == model.units[id] * api->per_unit);
        results_read += value > 0;
    }
}

void check_random_calls(const Workload* workload, void* native) {
    GpaContextId context;
    api = workload;
    srand(GPA_RELEASE);
    OK(GpaInitialize(kGpaInitializeDefaultBit));
    OK(GpaOpenContext(native, kGpaOpenContextClockModeNoneBit, &context));
    replace_session(context);
    for (int call = 0; call < CALLS; call++) {
        if (rand() % 150 == 0) replace_session(context);
        else if (rand() % 3 == 0) change_state(rand() % 5);
        else use_sample(rand() % 4, rand() % IDS);
    }
    CHECK(results_read > 20);
    OK(GpaDestroy());
    api->submit(NULL);
}
