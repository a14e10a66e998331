#include "core/device/segment_pool.h"

#include <iterator>

#include "core/device/events.h"

namespace tensord {

std::optional<Allocator::Grant> SegmentPool::Take(int64_t size, int64_t largest, Stream& stream,
                                                  OwnerId owner) {
  if (auto grant = BestFit(size, largest, stream, owner)) return grant;
  CoalesceIdle();
  return BestFit(size, largest, stream, owner);
}

void SegmentPool::AddInUse(std::byte* segment, int64_t size) {
  pieces_.emplace(segment, Piece{segment, size});
}

void SegmentPool::Return(std::byte* block, Events accesses, OwnerId owner) {
  const auto place = pieces_.find(block);
  Piece& piece = place->second;
  piece = {piece.segment, piece.size, /*is_free=*/true, std::move(accesses), owner};
  free_.emplace(piece.size, block);
  free_bytes_ += piece.size;
  auto join_if_alike = [this](Place first) {
    const Piece* second = FreeSuccessor(first);
    if (second != nullptr && second->owner == first->second.owner) JoinSuccessor(first);
  };
  join_if_alike(place);
  if (place != pieces_.begin()) join_if_alike(std::prev(place));
}

int64_t SegmentPool::ReleaseFree(MemorySource& source) {
  CoalesceIdle();
  int64_t released = 0;
  for (auto place = pieces_.begin(); place != pieces_.end();) {
    const auto& [data, piece] = *place;
    const auto next = std::next(place);
    if (piece.is_free && piece.accesses.empty() && data == piece.segment &&
        (next == pieces_.end() || next->second.segment != data)) {
      source.Release(data, piece.size);
      released += piece.size;
      free_.erase({piece.size, data});
      pieces_.erase(place);
    }
    place = next;
  }
  free_bytes_ -= released;
  return released;
}

bool SegmentPool::AwaitsStreams() const {
  return std::ranges::any_of(free_, [&](const auto& piece) {
    return !std::ranges::all_of(pieces_.at(piece.second).accesses, &Event::Reached);
  });
}

void SegmentPool::Forget(const Stream& stream) {
  for (auto& [data, piece] : pieces_) DropEventsOf(stream, piece.accesses);
}

std::optional<Allocator::Grant> SegmentPool::BestFit(int64_t size, int64_t largest, Stream& stream,
                                                     OwnerId owner) {
  for (auto fit = free_.lower_bound({size, nullptr}); fit != free_.end() && fit->first <= largest;
       ++fit) {
    std::byte* const data = fit->second;
    Piece& piece = pieces_.at(data);
    std::optional<Events> pending = PendingOn(stream, piece.accesses);
    if (!pending) continue;
    const bool recycled = piece.owner == owner;
    free_.erase(fit);
    free_bytes_ -= size;
    if (piece.size > size) {
      const int64_t rest = piece.size - size;
      pieces_.emplace(data + size, Piece{piece.segment, rest, true, *pending, piece.owner});
      free_.emplace(rest, data + size);
    }
    piece = {piece.segment, size};
    return Allocator::Grant{data, *std::move(pending), recycled};
  }
  return std::nullopt;
}

SegmentPool::Piece* SegmentPool::FreeSuccessor(Place place) {
  const auto next = std::next(place);
  return place->second.is_free && next != pieces_.end() && next->second.is_free &&
                 next->second.segment == place->second.segment
             ? &next->second
             : nullptr;
}

void SegmentPool::JoinSuccessor(Place place) {
  const auto next = std::next(place);
  Piece &first = place->second, &second = next->second;
  free_.erase({first.size, place->first});
  free_.erase({second.size, next->first});
  first.size += second.size;
  Merge(second.accesses, first.accesses);
  if (first.owner != second.owner) first.owner.reset();
  free_.emplace(first.size, place->first);
  pieces_.erase(next);
}

void SegmentPool::CoalesceIdle() {
  for (const auto& [size, data] : free_) DropReached(pieces_.at(data).accesses);
  for (auto place = pieces_.begin(); place != pieces_.end();) {
    const Piece* next = FreeSuccessor(place);
    if (next != nullptr && next->accesses.empty() && place->second.accesses.empty()) {
      JoinSuccessor(place);
    } else {
      ++place;
    }
  }
}

}  // namespace tensord
