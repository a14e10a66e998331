// What the allocator asks of the events that a free block still waits for.
#ifndef CORE_DEVICE_EVENTS_H_
#define CORE_DEVICE_EVENTS_H_

#include <algorithm>
#include <optional>

#include "core/device/stream.h"

namespace tensord {

inline void DropReached(Events& events) {
  events.erase(std::remove_if(events.begin(), events.end(), [](Event e) { return e.Reached(); }),
               events.end());
}

inline void DropEventsOf(const Stream& stream, Events& events) {
  std::ranges::replace_if(events, [&](Event event) { return event.stream == &stream; }, Event{});
}

// The events of `stream`, if all others have been reached. Those are left out, as their streams may
// be gone before the block's new owner is.
inline std::optional<Events> PendingOn(const Stream& stream, const Events& events) {
  Events own;
  for (const Event event : events) {
    if (event.stream == &stream) {
      own.push_back(event);
    } else if (!event.Reached()) {
      return std::nullopt;
    }
  }
  return own;
}

// Keeps the later event of each stream.
inline void Merge(const Events& from, Events& into) {
  for (const Event event : from) {
    const auto same = std::ranges::find(into, event.stream, &Event::stream);
    if (same == into.end()) {
      into.push_back(event);
    } else {
      same->ticket = std::max(same->ticket, event.ticket);
    }
  }
}

}  // namespace tensord

#endif  // CORE_DEVICE_EVENTS_H_
