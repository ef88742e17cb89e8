#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <format>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

#include "capture/debezium/transport.h"

namespace headrace::debezium {
namespace {

constexpr int kTimeoutMilliseconds = 10'000;
constexpr int kPollMilliseconds = 100;

using Client = std::shared_ptr<rd_kafka_t>;

[[noreturn]] void fail(const SourceSettings& source, rd_kafka_resp_err_t error) {
  const bool is_refusal =
      error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || error == RD_KAFKA_RESP_ERR__AUTHENTICATION;
  throw Error({.what = "cannot read Kafka for source " + source.name,
               .cause = rd_kafka_err2str(error),
               .fix = "check the broker's address, and the settings for security under `kafka`",
               .place = source.place,
               .retry = is_refusal ? Retry::kAfterFix : Retry::kLater});
}

// A lane's name is TOPIC/PARTITION.
std::pair<std::string, int> partition_of(const std::string& lane) {
  const auto slash = lane.rfind('/');
  return {lane.substr(0, slash), std::stoi(lane.substr(slash + 1))};
}

// It joins no group and commits nothing: its offsets are in the warehouse.
Client connect(const SourceSettings& source, const std::string& brokers) {
  std::map<std::string, std::string> settings = source.kafka;
  settings.insert({{"client.id", "headrace"},
                   {"fetch.wait.max.ms", "50"},
                   {"fetch.queue.backoff.ms", "5"},
                   {"queued.max.messages.kbytes", "8192"}});
  for (const auto& [name, value] : std::map<std::string, std::string>{{"bootstrap.servers", brokers},
                                                                      {"enable.partition.eof", "true"},
                                                                      {"auto.offset.reset", "error"},
                                                                      {"auto.commit.enable", "false"},
                                                                      {"allow.auto.create.topics", "false"},
                                                                      {"log_level", "0"}}) {
    settings[name] = value;
  }
  std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> config(rd_kafka_conf_new(),
                                                                            rd_kafka_conf_destroy);
  std::array<char, 512> reason{};
  const auto refusal = [&](std::string cause) {
    return Error({.what = "cannot use `kafka`",
                  .cause = std::move(cause),
                  .fix = "it takes librdkafka's settings for a consumer",
                  .place = source.place});
  };
  for (const auto& [name, value] : settings) {
    // The library's reason would quote the value.
    const auto status =
        rd_kafka_conf_set(config.get(), name.c_str(), value.c_str(), reason.data(), reason.size());
    if (status != RD_KAFKA_CONF_OK)
      throw refusal(name +
                    (status == RD_KAFKA_CONF_UNKNOWN ? " is not a setting" : " cannot have that value"));
  }
  rd_kafka_t* client = rd_kafka_new(RD_KAFKA_CONSUMER, config.get(), reason.data(), reason.size());
  if (client == nullptr) throw refusal(reason.data());
  std::ignore = config.release();
  return {client, rd_kafka_destroy};
}

class KafkaLane final : public Lane {
 public:
  KafkaLane(const SourceSettings& source, Client client, const std::string& name, std::int64_t from)
      : source_(&source),
        client_(std::move(client)),
        topic_(rd_kafka_topic_new(client_.get(), partition_of(name).first.c_str(), nullptr),
               rd_kafka_topic_destroy),
        partition_(partition_of(name).second),
        offset_(from) {
    if (!topic_ || rd_kafka_consume_start(topic_.get(), partition_, from) != 0)
      fail(source, rd_kafka_last_error());
  }

  ~KafkaLane() override {
    held_.reset();
    rd_kafka_consume_stop(topic_.get(), partition_);
  }

  KafkaLane(const KafkaLane&) = delete;
  KafkaLane& operator=(const KafkaLane&) = delete;

  // Compaction and Kafka's own transactions leave offsets without a message.
  std::optional<Message> next(std::int64_t end, const std::stop_token& stop) override {
    for (const Stopwatch silence; offset_ < end;) {
      if (!std::exchange(is_ahead_, false))
        held_.reset(rd_kafka_consume(topic_.get(), partition_, kPollMilliseconds));
      if (!held_) {
        throw_if_stopped(stop);
        if (silence.elapsed() > std::chrono::milliseconds(kTimeoutMilliseconds))
          fail(*source_, RD_KAFKA_RESP_ERR__TIMED_OUT);
        continue;
      }
      if (held_->err != RD_KAFKA_RESP_ERR_NO_ERROR && held_->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        fail(*source_, held_->err);
      offset_ = std::max(offset_, held_->offset);
      if (held_->err != RD_KAFKA_RESP_ERR_NO_ERROR) continue;
      is_ahead_ = offset_ >= end;
      if (is_ahead_) break;
      const std::int64_t sent = rd_kafka_message_timestamp(held_.get(), nullptr);
      return Message{.key = {static_cast<const char*>(held_->key), held_->key_len},
                     .value = {static_cast<const char*>(held_->payload), held_->len},
                     .offset = held_->offset,
                     .next = ++offset_,
                     .rank = sent,
                     .sent_at = sent * 1000};
    }
    return std::nullopt;
  }

 private:
  const SourceSettings* source_;
  Client client_;
  std::unique_ptr<rd_kafka_topic_t, decltype(&rd_kafka_topic_destroy)> topic_;
  int partition_;
  std::int64_t offset_;
  std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)> held_{nullptr,
                                                                                 rd_kafka_message_destroy};
  bool is_ahead_ = false;  // The held message lay beyond the end, and comes next.
};

class KafkaTransport final : public Transport {
 public:
  explicit KafkaTransport(const SourceSettings& source) : source_(&source) {
    std::tie(brokers_, prefix_) = std::pair<std::string, std::string>(
        absl::StrSplit(absl::StripPrefix(source.url, "debezium:kafka://"), absl::MaxSplits('/', 1)));
  }

  LaneNames lanes() override {
    const rd_kafka_metadata_t* found = nullptr;
    if (const auto error = rd_kafka_metadata(asker(), 1, nullptr, &found, kTimeoutMilliseconds))
      fail(*source_, error);
    const std::unique_ptr<const rd_kafka_metadata_t, decltype(&rd_kafka_metadata_destroy)> metadata(
        found, rd_kafka_metadata_destroy);
    LaneNames names;
    for (const rd_kafka_metadata_topic_t& topic :
         std::span(found->topics, static_cast<std::size_t>(found->topic_cnt))) {
      std::string_view rest = topic.topic;
      if (!absl::ConsumePrefix(&rest, prefix_ + ".")) continue;
      if (topic.err != RD_KAFKA_RESP_ERR_NO_ERROR) fail(*source_, topic.err);
      if (rest == "transaction" && topic.partition_cnt > 1) {
        throw Error({.what = "cannot follow source " + source_->name,
                     .cause = std::format("{} has several partitions, so the order of transactions is lost",
                                          topic.topic),
                     .fix = "create that topic with one partition",
                     .place = source_->place});
      }
      if (rest == "transaction") names.transactions = std::format("{}/0", topic.topic);
      for (int partition = 0; rest.contains('.') && partition < topic.partition_cnt; ++partition)
        names.data.push_back(std::format("{}/{}", topic.topic, partition));
    }
    return names;
  }

  Bounds bounds(const std::string& lane) override {
    const auto [topic, partition] = partition_of(lane);
    Bounds bounds;
    if (const auto error = rd_kafka_query_watermark_offsets(asker(), topic.c_str(), partition, &bounds.first,
                                                            &bounds.end, kTimeoutMilliseconds))
      fail(*source_, error);
    return bounds;
  }

  // One client can read a partition only once at a time, and a copy may run beside the log.
  std::unique_ptr<Lane> open(const std::string& lane, std::int64_t from) override {
    const std::scoped_lock lock(mutex_);
    std::erase_if(readers_, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<rd_kafka_t>& own = readers_[std::this_thread::get_id()];
    Client client = own.lock();
    if (!client) own = client = connect(*source_, brokers_);
    return std::make_unique<KafkaLane>(*source_, client, lane, from);
  }

  [[nodiscard]] bool may_carry(const std::string& lane, const std::string& table) const override {
    // Debezium replaces what a topic's name cannot hold.
    const bool is_plain =
        std::ranges::all_of(table, [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; });
    return !is_plain || partition_of(lane).first.ends_with("." + table);
  }

  [[nodiscard]] bool mixes_tables() const override { return false; }

 private:
  // Apart from the readers, whose questions would wait behind their fetches.
  rd_kafka_t* asker() {
    if (brokers_.empty() || brokers_.contains('@') || prefix_.empty()) {
      throw Error({.what = "cannot use the source's URL",
                   .cause = "it lacks the brokers or the topics' prefix, or has a user in it",
                   .fix = "write debezium:kafka://HOST:PORT/PREFIX, and put credentials under `kafka`",
                   .place = source_->place});
    }
    const std::scoped_lock lock(mutex_);
    if (!asker_) asker_ = connect(*source_, brokers_);
    return asker_.get();
  }

  const SourceSettings* source_;
  std::string brokers_;
  std::string prefix_;
  std::mutex mutex_;
  Client asker_;
  std::map<std::thread::id, std::weak_ptr<rd_kafka_t>> readers_;
};

}  // namespace

std::unique_ptr<Transport> open_kafka(const SourceSettings& source) {
  return std::make_unique<KafkaTransport>(source);
}

}  // namespace headrace::debezium
