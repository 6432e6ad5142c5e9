// Loading a model from a path, from memory and from a descriptor, whole or damaged.
#include <cstdio>

#include "schema/pith_generated.h"
#include "tests/runtime_stub/api/fixtures.h"

namespace pith::fixtures {
namespace {

using testing::ElementsAre;
using testing::StrEq;

Result<Model> load_bytes(std::string_view bytes, const pith_load_options& options = {}) {
  return Model::load(std::as_bytes(std::span(bytes)), options);
}

/// The model holds int64 constants, which want more alignment than a multiple of 4 gives.
void expect_lookup_works(const Model& model) {
  Session session = start(model);
  EXPECT_EQ(answer(session, Integers{{2}, {2, 0}}),
            (Integers{{2}, {9'007'199'254'740'993, 5'000'000'000}}));
}

TEST(Loading, DescribesTheInterface) {
  const Model model = load("affine");
  ASSERT_EQ(model.input_count(), 2U);
  const pith_port& x = model.input(0);
  EXPECT_STREQ(x.name, "x");
  EXPECT_EQ(x.type, PITH_F32);
  EXPECT_THAT(std::span(x.sizes, x.rank), ElementsAre(PITH_UNKNOWN, 3));
  EXPECT_THAT(std::span(x.size_names, x.rank), ElementsAre(StrEq("batch"), StrEq("")));
  EXPECT_EQ(x.default_value, nullptr);
  EXPECT_EQ(copy_of<float>(*model.input(1).default_value), (Floats{{1}, {1}}));
  EXPECT_EQ(pith_model_input(model.get(), 2), nullptr);

  EXPECT_EQ(value_of(model.find_input("gain")), 1U);
  EXPECT_THAT(model.find_input("y"), fails_with(PITH_INVALID_INPUT, "it has x, gain"));
  EXPECT_EQ(value_of(model.find_output("y")), 0U);
  EXPECT_STREQ(model.metadata("labels"), "cat,dog");
  EXPECT_EQ(model.metadata("absent"), nullptr);
  EXPECT_STREQ(model.converter_version(), "0.1.0");
}

TEST(Loading, FromMemoryAtAnyMultipleOf4) {
  Floats pixels = picture(9, 12);
  const Model mapped = load("image");
  Session reference = start(mapped);
  for (size_t lead = 0; lead < 64; lead += 4) {
    const std::string lookup = std::string(lead, ' ') + bytes_of("lookup");
    expect_lookup_works(value_of(load_bytes(std::string_view(lookup).substr(lead))));

    const std::string image = std::string(lead, ' ') + bytes_of("image");
    const Model model = value_of(load_bytes(std::string_view(image).substr(lead)));
    Session session = start(model);
    EXPECT_EQ(answer(session, pixels), answer(reference, pixels));
  }
  const std::string odd = "  " + bytes_of("lookup");
  EXPECT_THAT(load_bytes(std::string_view(odd).substr(2)),
              fails_with(PITH_INVALID_INPUT, "multiple of 4"));
}

TEST(Loading, FromPartOfAFileThatIsThenClosed) {
  const std::string bytes = bytes_of("lookup");
  for (const size_t offset : {0, 4, 4092, 16388, 65540}) {
    const std::string archive = std::string(offset, 'a') + bytes + "what follows";
    std::FILE* file = std::tmpfile();
    ASSERT_EQ(std::fwrite(archive.data(), 1, archive.size(), file), archive.size());
    std::fflush(file);
    EXPECT_THAT(Model::load(fileno(file), offset, archive.size() + 1),
                fails_with(PITH_INVALID_INPUT, "outside"));
    const Model model =
        value_of(Model::load(fileno(file), offset, bytes.size(), {.verify_checksum = true}));
    std::fclose(file);
    expect_lookup_works(model);
  }
}

TEST(Loading, SaysWhatIsWrongWithAPath) {
  EXPECT_THAT(Model::load("absent.pith"), fails_with(PITH_SYSTEM_ERROR, "absent.pith"));
  EXPECT_THAT(Model::load("fixtures"), fails_with(PITH_SYSTEM_ERROR, "a folder"));
  EXPECT_THAT(Model::load("fixtures/README.md"), fails_with(PITH_INVALID_MODEL, "no Pith model"));
  EXPECT_THAT(Model::load(nullptr), fails_with(PITH_INVALID_INPUT, "NULL"));
}

TEST(Loading, RefusesEveryTruncation) {
  const std::string bytes = bytes_of("collatz");
  for (size_t length = 0; length < bytes.size(); ++length) {
    const std::vector<char> cut(bytes.data(), bytes.data() + length);
    ASSERT_THAT(load_bytes({cut.data(), length}),
                fails_with(PITH_INVALID_MODEL, length < 8 ? "" : "truncated"));
  }
}

TEST(Loading, NamesWhatAnOlderRuntimeLacks) {
  std::string renamed = bytes_of("lookup");
  renamed.replace(renamed.find("gather"), 6, "wobble");
  EXPECT_THAT(load_bytes(renamed), fails_with(PITH_UNSUPPORTED, "lacks: wobble"));

  std::string newer = bytes_of("lookup");
  auto* header = const_cast<format::Header*>(format::GetModel(newer.data())->header());
  *header = {1000, header->graph_bytes(), header->file_bytes()};
  EXPECT_THAT(load_bytes(newer), fails_with(PITH_UNSUPPORTED, "format version 1000"));
}

TEST(Loading, TheChecksumCatchesEveryChangedByte) {
  std::string bytes = bytes_of("affine");
  for (char& byte : bytes) {
    byte ^= 1;
    ASSERT_FALSE(load_bytes(bytes, {.verify_checksum = true}));
    byte ^= 1;
  }
}

/// Damage may also turn a loop into an endless one, so runs are cancelled after many kernels.
pith_status load_and_run(std::string_view bytes, const TensorView& input) {
  const Result<Model> model = load_bytes(bytes);
  if (!model) return model.status();
  struct Watchdog {
    Session session;
    int kernels = 0;
  } watchdog;
  const auto count = [](void* data, const pith_profile_event*) {
    auto& state = *static_cast<Watchdog*>(data);
    if (++state.kernels == 200) state.session.cancel();
  };
  watchdog.session =
      start(*model, {.profiler = count, .user_data = &watchdog, .memory_cap = 1 << 20});
  const Result<> set = watchdog.session.set_input(0, input);
  return set ? watchdog.session.run().status() : set.status();
}

void expect_damage_is_survived(const std::string& name, const TensorView& input) {
  std::string bytes = bytes_of(name);
  ASSERT_EQ(load_and_run(bytes, input), PITH_OK);
  size_t refusals = 0;
  for (char& byte : bytes) {
    for (const int flipped : {0x01, 0x04, 0x80, 0xff}) {
      byte = static_cast<char>(byte ^ flipped);
      const pith_status status = load_and_run(bytes, input);
      ASSERT_NE(status, PITH_SYSTEM_ERROR);
      refusals += status == PITH_INVALID_MODEL;
      byte = static_cast<char>(byte ^ flipped);
    }
  }
  EXPECT_GT(refusals, bytes.size());
}

TEST(Loading, NoDamagedByteCrashesALoadOrARun) {
  expect_damage_is_survived("affine", Floats{{1, 3}, {1, 2, 3}});
  expect_damage_is_survived("lookup", Integers{{2}, {2, 0}});
  expect_damage_is_survived("collatz", Integers{{}, {6}});
  expect_damage_is_survived("image", picture(6, 6));
}

TEST(Loading, OptionsOfOtherVersionsAreReadByTheirSize) {
  std::string bytes = bytes_of("affine");
  bytes.back() ^= 1;
  const auto status_with = [&](const pith_load_options& options) {
    pith_model* loaded = nullptr;
    const pith_status status =
        pith_model_load_memory(bytes.data(), bytes.size(), &options, &loaded);
    pith_model_free(loaded);
    return status;
  };
  const struct {
    pith_load_options known;
    uint64_t later;
  } newer = {{sizeof newer, true}, 0};
  EXPECT_EQ(status_with(newer.known), PITH_INVALID_MODEL);
  EXPECT_EQ(status_with({sizeof(size_t), true}), PITH_OK);
  EXPECT_EQ(status_with({0, true}), PITH_INVALID_INPUT);
}

}  // namespace
}  // namespace pith::fixtures
