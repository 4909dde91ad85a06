#pragma once

#include "ir/float/graph.hpp"

namespace voxsmith {

/// Moves channels that only zero weights make and read behind the others, if that empties blocks.
/// The graph computes the same.
Graph gather_dead_channels(Graph graph);

/// Removes the groups of eight channels that only zero blocks read, with the weights
/// that compute them. Nodes, names and tensor ids stay; only channel counts shrink.
Graph drop_unread_groups(Graph graph);

/// Both, in that order.
Graph drop_unread_channels(Graph graph);

}  // namespace voxsmith
