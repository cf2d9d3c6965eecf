#include "collectives/transport/courier.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <utility>

#include "collectives/transport/neighbours.h"
#include "core/errors.h"

namespace shardlab {
namespace {

using std::chrono::microseconds;

constexpr int kLanes = static_cast<int>(Lane::last_word) + 1;
/// The last piece of a payload is tagged with its lane, and the pieces before it with this.
constexpr int kMoreFollows = kLanes;

constexpr microseconds kShortestNap{50};
constexpr microseconds kLongestNap{2000};

struct MpiSession {
  MpiSession() {
    // Open MPI's default makes a message over 4 KiB wait for its receiver to wake. The user's own setting wins.
    setenv("OMPI_MCA_btl_vader_eager_limit", "32768", 0);
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    ensure(provided >= MPI_THREAD_FUNNELED, "this MPI library does not allow a process to have threads");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
  }
  ~MpiSession() { MPI_Finalize(); }

  int rank = 0;
  int count = 0;
};

struct Piece {
  MPI_Request request = MPI_REQUEST_NULL;
  int tag = 0;
  Payload bytes;

  bool complete() {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }
};

struct Peer {
  std::deque<Piece> leaving;
  std::deque<Piece> arriving;
  Payload earlier_pieces;
  std::array<std::deque<Payload>, kLanes> arrived;

  bool retire_sends() {
    const std::size_t before = leaving.size();
    while (!leaving.empty() && leaving.front().complete()) leaving.pop_front();
    return leaving.size() < before;
  }

  bool retire_receives() {
    const std::size_t before = arriving.size();
    for (; !arriving.empty() && arriving.front().complete(); arriving.pop_front()) {
      Piece& piece = arriving.front();
      if (earlier_pieces.empty()) {
        earlier_pieces = std::move(piece.bytes);
      } else {
        earlier_pieces.insert(earlier_pieces.end(), piece.bytes.begin(), piece.bytes.end());
      }
      if (piece.tag != kMoreFollows) arrived[piece.tag].push_back(std::exchange(earlier_pieces, {}));
    }
    return arriving.size() < before;
  }
};

}  // namespace

struct Courier::State {
  void send_piece(int rank, int tag, Payload bytes) {
    Piece& piece = peers[rank].leaving.emplace_back(Piece{MPI_REQUEST_NULL, tag, std::move(bytes)});
    MPI_Isend(piece.bytes.data(), static_cast<int>(piece.bytes.size()), MPI_BYTE, rank, tag, MPI_COMM_WORLD,
              &piece.request);
  }

  bool start_receive() {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &message, &status);
    if (found == 0) return false;
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    Piece& piece =
        peers[status.MPI_SOURCE].arriving.emplace_back(Piece{MPI_REQUEST_NULL, status.MPI_TAG, Payload(bytes)});
    MPI_Imrecv(piece.bytes.data(), bytes, MPI_BYTE, &message, &piece.request);
    return true;
  }

  MpiSession mpi;
  Neighbours neighbours;
  std::vector<Peer> peers = std::vector<Peer>(mpi.count);
  Lane run_lane = Lane::odd_run;
  microseconds nap = kShortestNap;
};

Courier::Courier() : state_(std::make_unique<State>()) {}
Courier::~Courier() = default;

int Courier::rank() const { return state_->mpi.rank; }
int Courier::count() const { return state_->mpi.count; }
double Courier::core_share() const { return state_->neighbours.core_share(); }

Shelves& Courier::shelves() { return state_->neighbours.shelves(); }

Lane Courier::begin_run() {
  state_->run_lane = state_->run_lane == Lane::even_run ? Lane::odd_run : Lane::even_run;
  return state_->run_lane;
}

void Courier::send(int rank, Lane lane, Payload payload) {
  auto rest = payload.begin();
  for (; std::cmp_greater(payload.end() - rest, kPieceBytes); rest += kPieceBytes) {
    state_->send_piece(rank, kMoreFollows, Payload(rest, rest + kPieceBytes));
  }
  if (rest != payload.begin()) payload = Payload(rest, payload.end());
  state_->send_piece(rank, static_cast<int>(lane), std::move(payload));
  state_->neighbours.ring(rank);
  state_->nap = kShortestNap;
}

bool Courier::sending() const {
  return std::ranges::any_of(state_->peers, [](const Peer& peer) { return !peer.leaving.empty(); });
}

bool Courier::progress() {
  bool moved = false;
  // A probe that finds nothing polls the network only afterwards, so it takes a second one to be sure.
  while (state_->start_receive() || state_->start_receive()) moved = true;
  for (Peer& peer : state_->peers) {
    moved |= peer.retire_sends();
    moved |= peer.retire_receives();
  }
  if (moved) state_->nap = kShortestNap;
  return moved;
}

const Payload* Courier::peek(int rank, Lane lane) const {
  const std::deque<Payload>& queue = state_->peers[rank].arrived[static_cast<int>(lane)];
  return queue.empty() ? nullptr : &queue.front();
}

std::optional<Payload> Courier::take(int rank, Lane lane) {
  std::deque<Payload>& queue = state_->peers[rank].arrived[static_cast<int>(lane)];
  if (queue.empty()) return std::nullopt;
  Payload payload = std::move(queue.front());
  queue.pop_front();
  return payload;
}

void Courier::sleep() {
  // No bell rings for the later fragments of a long message, nor from another host.
  const auto under_way = [](const Peer& peer) { return !peer.leaving.empty() || !peer.arriving.empty(); };
  const bool must_poll = !state_->neighbours.include_everyone() || std::ranges::any_of(state_->peers, under_way);
  state_->neighbours.sleep_until_rung(must_poll ? state_->nap : kLongestNap);
  state_->nap = std::min(state_->nap * 5 / 4, kLongestNap);
}

void Courier::wake() { state_->neighbours.ring(rank()); }

}  // namespace shardlab
