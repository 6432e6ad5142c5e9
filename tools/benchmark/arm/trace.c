// A qemu plugin that watches what its guest runs between two calls of getppid().
//
// Its arguments are `report=FILE` and, to simulate data caches, `l1=KIB` with an `l2=KIB` for each
// core. The report's first line has the misses of those caches in that order. Each other line is
// "RUNS ADDRESS WORD...": how often a piece of code ran, where it lies, and its instructions.
//
// Nothing is instrumented before the first call, so the caches start empty.
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// conda-forge's qemu ships no plugin header, so the few calls are declared here.
typedef struct {
  void* scoreboard;
  size_t offset;
} Counter;
typedef void OnAccess(unsigned processor, uint32_t kind, uint64_t address, void* data);
void* qemu_plugin_scoreboard_new(size_t size);
uint64_t qemu_plugin_u64_sum(Counter counter);
uint64_t qemu_plugin_tb_vaddr(void* code);
size_t qemu_plugin_tb_n_insns(void* code);
void* qemu_plugin_tb_get_insn(void* code, size_t index);
size_t qemu_plugin_insn_data(void* instruction, void* bytes, size_t size);
void qemu_plugin_reset(uint64_t plugin, void (*then)(uint64_t));
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*callback)(uint64_t, void*));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin,
                                          void (*callback)(uint64_t, unsigned, int64_t));
void qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(void* code, int operation, Counter counter,
                                                       uint64_t operand);
void qemu_plugin_register_vcpu_mem_cb(void* instruction, OnAccess* callback, int flags, int kinds,
                                      void* data);
const int qemu_plugin_version = 4;
enum { inline_add = 0, no_registers = 0, loads_and_stores = 3, getppid_call = 173 };

enum { line_bytes = 64, l1_ways = 4, l2_ways = 8, most_caches = 8 };

// Each set holds the numbers of its lines, the most recently used first.
typedef struct {
  uint64_t* lines;
  uint64_t set_mask;
  uint64_t misses;
} Cache;

typedef struct Block {
  struct Block* next;
  Counter runs;
  uint64_t address;
  size_t length;
  uint32_t words[];
} Block;

static char* report_path;
// The first is the L1, whose misses go to each of the others.
static Cache caches[most_caches];
static int cache_count;
static Block* blocks;

static void add_cache(size_t kibibytes) {
  const size_t lines = kibibytes * 1024 / line_bytes;
  const size_t sets = lines / (cache_count == 0 ? l1_ways : l2_ways);
  caches[cache_count++] = (Cache){calloc(lines, sizeof(uint64_t)), sets - 1, 0};
}

// Puts the line at the front of its set, and returns whether the set had it.
static inline bool touch(Cache* cache, int ways, uint64_t line) {
  uint64_t* set = cache->lines + (line & cache->set_mask) * ways;
  uint64_t displaced = line;
  for (int way = 0; way < ways; ++way) {
    const uint64_t held = set[way];
    set[way] = displaced;
    if (held == line) return true;
    displaced = held;
  }
  ++cache->misses;
  return false;
}

static void on_access(unsigned processor, uint32_t kind, uint64_t address, void* data) {
  const uint64_t line = address / line_bytes;
  if (touch(&caches[0], l1_ways, line)) return;
  for (int i = 1; i < cache_count; ++i) touch(&caches[i], l2_ways, line);
}

static void on_translation(uint64_t plugin, void* code) {
  const size_t length = qemu_plugin_tb_n_insns(code);
  Block* block = malloc(sizeof *block + length * sizeof block->words[0]);
  *block = (Block){blocks,
                   {qemu_plugin_scoreboard_new(sizeof(uint64_t)), 0},
                   qemu_plugin_tb_vaddr(code),
                   length};
  blocks = block;
  qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(code, inline_add, block->runs, 1);
  for (size_t i = 0; i < length; ++i) {
    void* instruction = qemu_plugin_tb_get_insn(code, i);
    qemu_plugin_insn_data(instruction, &block->words[i], sizeof block->words[i]);
    if (cache_count == 0) continue;
    qemu_plugin_register_vcpu_mem_cb(instruction, on_access, no_registers, loads_and_stores, NULL);
  }
}

static void write_report(void) {
  FILE* file = fopen(report_path, "w");
  if (file == NULL) abort();
  for (int i = 0; i < cache_count; ++i) fprintf(file, "%" PRIu64 " ", caches[i].misses);
  for (const Block* block = blocks; block != NULL; block = block->next) {
    const uint64_t runs = qemu_plugin_u64_sum(block->runs);
    if (runs == 0) continue;
    fprintf(file, "\n%" PRIu64 " %" PRIu64, runs, block->address);
    for (size_t i = 0; i < block->length; ++i) fprintf(file, " %08" PRIx32, block->words[i]);
  }
  fclose(file);
}

static void await_end(uint64_t plugin, unsigned processor, int64_t call) {
  if (call == getppid_call) write_report();
}

static void start(uint64_t plugin) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(plugin, await_end);
}

// A reset drops this callback, and all the code that qemu has translated.
static void await_start(uint64_t plugin, unsigned processor, int64_t call) {
  if (call == getppid_call) qemu_plugin_reset(plugin, start);
}

int qemu_plugin_install(uint64_t plugin, void* info, int count, char** arguments) {
  for (int i = 0; i < count && cache_count < most_caches; ++i) {
    const char* value = strchr(arguments[i], '=') + 1;
    if (strncmp(arguments[i], "report=", value - arguments[i]) == 0) {
      report_path = strdup(value);
    } else {
      add_cache(strtoul(value, NULL, 10));
    }
  }
  qemu_plugin_register_vcpu_syscall_cb(plugin, await_start);
  return 0;
}
