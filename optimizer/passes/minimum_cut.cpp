// Dinic's algorithm: fill all the shortest paths that have room, until the sink is out of reach. A
// round is close to linear on a network's graph, and there is one for each length of path.
#include "optimizer/passes/minimum_cut.h"

#include <algorithm>

namespace pith {
namespace {

constexpr size_t unreached = SIZE_MAX;

}  // namespace

MinimumCut::Vertex MinimumCut::add_vertex() {
  outgoing_.emplace_back();
  return outgoing_.size() - 1;
}

void MinimumCut::add_edge(Vertex from, Vertex to, int64_t cost) {
  outgoing_[from].push_back(edges_.size());
  edges_.push_back({to, cost});
  outgoing_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

bool MinimumCut::measure_distances() {
  distances_.assign(outgoing_.size(), unreached);
  distances_[source] = 0;
  std::vector<Vertex> queue{source};
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const size_t index : outgoing_[queue[next]]) {
      const Edge& edge = edges_[index];
      if (edge.room == 0 || distances_[edge.to] != unreached) continue;
      distances_[edge.to] = distances_[queue[next]] + 1;
      queue.push_back(edge.to);
    }
  }
  return distances_[sink] != unreached;
}

void MinimumCut::saturate_shortest_paths() {
  const auto room_of = [&](size_t index) { return edges_[index].room; };
  std::vector<size_t> tried(outgoing_.size());
  std::vector<size_t> path;
  while (tried[source] < outgoing_[source].size()) {
    const Vertex here = path.empty() ? source : edges_[path.back()].to;
    if (here == sink) {
      const auto narrowest = std::ranges::min_element(path, {}, room_of);
      const int64_t flow = room_of(*narrowest);
      for (const size_t index : path) {
        edges_[index].room -= flow;
        edges_[index ^ 1].room += flow;
      }
      path.erase(narrowest, path.end());
    } else if (tried[here] == outgoing_[here].size()) {
      distances_[here] = unreached;
      path.pop_back();
    } else if (const size_t index = outgoing_[here][tried[here]];
               room_of(index) > 0 && distances_[edges_[index].to] == distances_[here] + 1) {
      path.push_back(index);
    } else {
      ++tried[here];
    }
  }
}

std::vector<bool> MinimumCut::solve() {
  while (measure_distances()) saturate_shortest_paths();
  std::vector<bool> reached;
  reached.reserve(distances_.size());
  for (const size_t distance : distances_) reached.push_back(distance != unreached);
  return reached;
}

}  // namespace pith
