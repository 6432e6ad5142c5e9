// The same as run_file.c, with the C++ wrapper: wrapper classifier.pith
#include <array>
#include <cstdio>

#include "check.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::array orange = {1.0F, 0.5F, 0.0F};
  const std::array<int64_t, 2> shape = {1, 3};

  const auto model = pith::Model::load(argv[1]);
  check(model);
  auto session = pith::Session::create(*model);
  check(session);
  check(session->set_input("colours", {shape, orange.data()}));
  check(session->run());
  const auto output = session->get_output("probabilities");
  check(output);
  const std::span<const float> probabilities = output->values<float>();
  std::printf("warm %.3f, cool %.3f\n", probabilities[0], probabilities[1]);
}
