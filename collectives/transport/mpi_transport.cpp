#include "collectives/transport/mpi_transport.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/errors.h"

namespace shardlab {

MpiSession::MpiSession() {
  // Open MPI's default makes a message over 4 KiB wait for its receiver to wake. The user's own setting wins.
  setenv("OMPI_MCA_btl_vader_eager_limit", "32768", 0);
  const open_mpi::Library& mpi = open_mpi::library();
  int is_initialized = 0;
  mpi.initialized(&is_initialized);
  if (is_initialized != 0) throw std::runtime_error("this program has started MPI itself, and shardlab needs its own");
  int provided = 0;
  mpi.init_thread(nullptr, nullptr, open_mpi::kThreadFunneled, &provided);
  ensure(provided >= open_mpi::kThreadFunneled, "this MPI library does not allow a process to have threads");
  mpi.comm_rank(mpi.comm_world, &rank);
  mpi.comm_size(mpi.comm_world, &count);
}

MpiSession::~MpiSession() { open_mpi::library().finalize(); }

bool MpiTransport::Fragment::complete() {
  int done = 0;
  open_mpi::library().test(&request, &done, nullptr);
  return done != 0;
}

bool MpiTransport::Peer::retire() {
  const std::size_t before = sends.size() + receives.size();
  while (!sends.empty() && sends.front().complete()) sends.pop_front();
  for (; !receives.empty() && receives.front().complete(); receives.pop_front()) {
    Fragment& fragment = receives.front();
    if (partial.empty()) {
      partial = std::move(fragment.bytes);
    } else {
      partial.insert(partial.end(), fragment.bytes.begin(), fragment.bytes.end());
    }
    if (fragment.tag != kMoreFollows) arrived[fragment.tag].push_back(std::exchange(partial, {}));
  }
  return sends.size() + receives.size() < before;
}

void MpiTransport::send_fragment(int rank, int tag, Payload bytes) {
  Fragment& fragment = peers_[rank].sends.emplace_back(Fragment{tag, std::move(bytes)});
  const open_mpi::Library& mpi = open_mpi::library();
  mpi.isend(fragment.bytes.data(), static_cast<int>(fragment.bytes.size()), mpi.byte, rank, tag, mpi.comm_world,
            &fragment.request);
}

bool MpiTransport::start_receive() {
  int found = 0;
  const open_mpi::Library& mpi = open_mpi::library();
  open_mpi::Handle message = nullptr;
  open_mpi::Status status;
  mpi.improbe(open_mpi::kAnySource, open_mpi::kAnyTag, mpi.comm_world, &found, &message, &status);
  if (found == 0) return false;
  int bytes = 0;
  mpi.get_count(&status, mpi.byte, &bytes);
  Fragment& fragment = peers_[status.source].receives.emplace_back(Fragment{status.tag, Payload(bytes)});
  mpi.imrecv(fragment.bytes.data(), bytes, mpi.byte, &message, &fragment.request);
  return true;
}

void MpiTransport::send(int rank, MessageKind kind, Payload payload) {
  auto rest = payload.begin();
  for (; std::cmp_greater(payload.end() - rest, kFragmentBytes); rest += kFragmentBytes) {
    send_fragment(rank, kMoreFollows, Payload(rest, rest + kFragmentBytes));
  }
  if (rest != payload.begin()) payload = Payload(rest, payload.end());
  send_fragment(rank, static_cast<int>(kind), std::move(payload));
  host_peers_.notify(rank);
  backoff_ = kMinBackoff;
}

bool MpiTransport::sending() const {
  return std::ranges::any_of(peers_, [](const Peer& peer) { return !peer.sends.empty(); });
}

bool MpiTransport::progress() {
  bool moved = false;
  // A probe that finds nothing polls the network only afterwards, so it takes a second one to be sure.
  while (start_receive() || start_receive()) moved = true;
  for (Peer& peer : peers_) moved |= peer.retire();
  if (moved) backoff_ = kMinBackoff;
  return moved;
}

const Payload* MpiTransport::peek(int rank, MessageKind kind) const {
  const std::deque<Payload>& queue = peers_[rank].arrived[static_cast<int>(kind)];
  return queue.empty() ? nullptr : &queue.front();
}

std::optional<Payload> MpiTransport::take(int rank, MessageKind kind) {
  std::deque<Payload>& queue = peers_[rank].arrived[static_cast<int>(kind)];
  if (queue.empty()) return std::nullopt;
  Payload payload = std::move(queue.front());
  queue.pop_front();
  return payload;
}

void MpiTransport::progress_or_sleep() {
  if (progress()) return;
  // Nothing notifies this process as a long message progresses, or when one comes from another host.
  const auto in_flight = [](const Peer& peer) { return !peer.sends.empty() || !peer.receives.empty(); };
  const bool must_poll = !host_peers_.all_on_this_host() || std::ranges::any_of(peers_, in_flight);
  host_peers_.wait(must_poll ? backoff_ : kMaxBackoff);
  backoff_ = std::min(backoff_ * 5 / 4, kMaxBackoff);
}

}  // namespace shardlab
