// The calls to llama.cpp that the benchmark makes, without the structures that ctypes would repeat.
#include <llama.h>
#include <stdio.h>

static void print_errors(enum ggml_log_level level, const char* text, void* data) {
  if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

static void start(void) {
  llama_log_set(print_errors, NULL);
  llama_backend_init();
}

// A `uniform` file has one type in all its layers. It keeps the usual Q8_0 for the embeddings,
// which are the last layer too. Returns 0 on success.
int quantize(const char* source, const char* result, int file_type, bool uniform) {
  start();
  llama_model_quantize_params options = llama_model_quantize_default_params();
  options.nthread = 1;
  options.ftype = file_type;
  options.pure = uniform;
  if (uniform) options.token_embedding_type = GGML_TYPE_Q8_0;
  return (int)llama_model_quantize(source, result, &options);
}

// Returns a context of one thread that has room for `length` tokens, or null.
struct llama_context* load(const char* path, int length, bool flash_attention) {
  start();
  struct llama_model_params loading = llama_model_default_params();
  loading.use_extra_bufts = true;  // This repacks the weights for the processor.
  struct llama_model* model = llama_model_load_from_file(path, loading);
  if (model == NULL) return NULL;
  struct llama_context_params options = llama_context_default_params();
  options.n_ctx = options.n_batch = length;
  options.n_outputs_max = 1;
  options.n_threads = options.n_threads_batch = 1;
  options.flash_attn_type =
      flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  return llama_init_from_model(model, options);
}

int vocabulary_size(struct llama_context* context) {
  return llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context)));
}

void reset(struct llama_context* context) { llama_memory_clear(llama_get_memory(context), false); }

// Returns the logits of the last token, which alone are computed, or null.
float* feed(struct llama_context* context, const llama_token* tokens, int count) {
  const llama_pos first = llama_memory_seq_pos_max(llama_get_memory(context), 0) + 1;
  struct llama_batch_ext* batch = llama_batch_ext_init(context);
  for (int i = 0; i < count; ++i) {
    const llama_pos position = first + i;
    llama_batch_ext_set_pos(batch, llama_batch_ext_add_token(batch, 0, tokens[i]), &position);
  }
  llama_batch_ext_set_output_logits(batch, count - 1, true);
  const int status = llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch);
  llama_batch_ext_free(batch);
  return status == 0 ? llama_get_logits_ith(context, -1) : NULL;
}
