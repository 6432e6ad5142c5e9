// The cheapest way to separate two vertices of a directed graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace pith {

class MinimumCut {
 public:
  using Vertex = size_t;
  static constexpr Vertex source = 0;
  static constexpr Vertex sink = 1;
  /// The cost of an edge that is never cut. Every path to the sink must also have a lesser one.
  static constexpr int64_t uncuttable = INT64_MAX / 2;

  Vertex add_vertex();
  /// The edge costs so much if `from` ends up on the source's side and `to` on the sink's.
  void add_edge(Vertex from, Vertex to, int64_t cost);

  /// Returns for each vertex whether it is on the source's side. Of equally cheap cuts, this is the
  /// one with the fewest such vertices.
  std::vector<bool> solve();

 private:
  /// An edge and its reverse are neighbours in `edges_`.
  struct Edge {
    Vertex to;
    int64_t room;
  };

  bool measure_distances();
  void saturate_shortest_paths();

  std::vector<Edge> edges_;
  std::vector<std::vector<size_t>> outgoing_{2};
  std::vector<size_t> distances_;
};

}  // namespace pith
