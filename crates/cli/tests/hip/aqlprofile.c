// Stands in for aqlprofile, built against AMD's header. It has the real one's limits, writes the
// same commands for the blocks that the simulated driver counts, and gives samples in the same order.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_aqlprofile.h>
#include <string.h>

#define NAMED(name) HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_##name
typedef hsa_ven_amd_aqlprofile_profile_t profile_t;
typedef hsa_ven_amd_aqlprofile_event_t event_t;
typedef hsa_ext_amd_aql_pm4_packet_t packet_t;

static const struct block {
  unsigned counters, indices, is_in_each_engine;
  uint32_t selects[8], lows[8];
} BLOCKS[HSA_VEN_AMD_AQLPROFILE_BLOCKS_NUMBER] = {
  [NAMED(CPC)] = {2, 1, 0},
  [NAMED(CPF)] = {2, 1, 0},
  [NAMED(GRBM)] = {2, 1, 0, {0x1840, 0x1841}, {0xd040, 0xd043}},
  [NAMED(SPI)] = {6, 1, 1},
  [NAMED(SQ)] = {8, 1, 1, {0x19c0, 0x19c1, 0x19c2, 0x19c3, 0x19c4, 0x19c5, 0x19c6, 0x19c7},
                 {0xd1c0, 0xd1c2, 0xd1c4, 0xd1c6, 0xd1c8, 0xd1ca, 0xd1cc, 0xd1ce}},
  [NAMED(TA)] = {2, 16, 1, {0x1ac0, 0x1ac2}, {0xd2c0, 0xd2c2}},
  [NAMED(TD)] = {2, 16, 1},
  [NAMED(TCP)] = {4, 16, 1},
  [NAMED(TCC)] = {4, 32, 0, {0x1b80, 0x1b82, 0x1b84, 0x1b85}, {0xd380, 0xd382, 0xd384, 0xd386}},
};

static const char *last_error = "";

static unsigned ask(hsa_agent_t agent, int question) {
  uint32_t answer = 0;
  hsa_agent_get_info(agent, question, &answer);
  return answer;
}

static unsigned dies(const profile_t *profile) { return ask(profile->agent, HSA_AMD_AGENT_INFO_NUM_XCC); }

static unsigned samples_on_a_die(const profile_t *profile, const event_t *event) {
  unsigned engines = ask(profile->agent, HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES) / dies(profile);
  return BLOCKS[event->block_name].is_in_each_engine ? engines : 1;
}

// Which of its block's counters an event takes.
static unsigned counter_of(const profile_t *profile, const event_t *event) {
  unsigned counter = 0;
  for (const event_t *it = profile->events; it < event; it++)
    counter += it->block_name == event->block_name && it->block_index == event->block_index;
  return counter;
}

#define EACH_EVENT for (const event_t *event = profile->events; event < profile->events + profile->event_count; event++)
#define EACH_SAMPLE \
  for (unsigned die = 0; die < dies(profile); die++) EACH_EVENT \
    for (unsigned sample = 0; sample < samples_on_a_die(profile, event); sample++)

static size_t samples(const profile_t *profile) {
  size_t count = 0;
  EACH_SAMPLE count++;
  return count;
}

// The buffer has the commands that start, 3 words for each event and 3 more, then those that read.
static hsa_status_t jump(const profile_t *profile, size_t first, size_t words, packet_t *packet) {
  uint64_t address = (uint64_t)profile->command_buffer.ptr + 4 * first;
  uint32_t command[] = {0xc0023f00, address, address >> 32, words};
  packet->pm4_command[0] = 1;
  memcpy(&packet->pm4_command[1], command, sizeof command);
  return HSA_STATUS_SUCCESS;
}

uint32_t hsa_ven_amd_aqlprofile_version_major(void) { return HSA_AQLPROFILE_VERSION_MAJOR; }

hsa_status_t hsa_ven_amd_aqlprofile_error_string(const char **text) { return *text = last_error, HSA_STATUS_SUCCESS; }

hsa_status_t hsa_ven_amd_aqlprofile_validate_event(hsa_agent_t agent, const event_t *event, bool *is_valid) {
  *is_valid = event->block_index < BLOCKS[event->block_name].indices;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_ven_amd_aqlprofile_start(profile_t *profile, packet_t *packet) {
  EACH_EVENT if (counter_of(profile, event) >= BLOCKS[event->block_name].counters)
    return last_error = "too many events for a block", HSA_STATUS_ERROR;
  size_t start_words = 3 * profile->event_count + 3;
  if (!profile->command_buffer.ptr) {
    profile->command_buffer.size = 4 * (start_words + 12 * samples(profile));
    profile->output_buffer.size = 8 * samples(profile);
    return HSA_STATUS_SUCCESS;
  }
  uint32_t *next = profile->command_buffer.ptr;
#define WRITE(...) next = mempcpy(next, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))
  WRITE(0xc0017900, 0x1808, 0);
  EACH_EVENT WRITE(0xc0017900, BLOCKS[event->block_name].selects[counter_of(profile, event)], event->counter_id);
  uint64_t to = (uint64_t)profile->output_buffer.ptr;
  EACH_SAMPLE for (int half = 0; half < 2; half++, to += 4)
    WRITE(0xc0044000, 5 << 8, BLOCKS[event->block_name].lows[counter_of(profile, event)] + half, 0, to, to >> 32);
  return jump(profile, 0, start_words, packet);
}

hsa_status_t hsa_ven_amd_aqlprofile_read(const profile_t *profile, packet_t *packet) {
  return jump(profile, 3 * profile->event_count + 3, 12 * samples(profile), packet);
}

hsa_status_t hsa_ven_amd_aqlprofile_stop(const profile_t *profile, packet_t *packet) { return jump(profile, 0, 3, packet); }

hsa_status_t hsa_ven_amd_aqlprofile_iterate_data(const profile_t *profile, hsa_ven_amd_aqlprofile_data_callback_t visit, void *data) {
  const uint64_t *count = profile->output_buffer.ptr;
  EACH_SAMPLE {
    hsa_ven_amd_aqlprofile_info_data_t found = {.sample_id = sample, .pmc_data = {*event, *count++}};
    visit(HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA, &found, data);
  }
  return HSA_STATUS_SUCCESS;
}
