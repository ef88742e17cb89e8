#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <tuple>

#include "capture/postgres/server.h"
#include "capture/selection.h"
#include "capture/source.h"

namespace headrace::postgres {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

TEST(Address, LosesItsPasswordWhereverThatIs) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"postgresql://ann:se%40cret@db:5/shop?sslmode=require", "postgresql://ann@db:5/shop?sslmode=require"},
      {"postgres://db/shop?pass%77ord=secret&user=ann", "postgres://db/shop?user=ann"},
      {"postgresql://:secret@db/shop?sslpassword=secret", "postgresql://db/shop"},
      {"dbname=shop password='se cret' host=db", "dbname='shop' host='db'"},
  };
  for (const auto& [url, bare] : cases) {
    const SourceAddress address = source_address(url);
    EXPECT_EQ(address.url_without_password, bare);
    EXPECT_EQ(address.database, "shop");
    EXPECT_TRUE(address.had_password);
  }
  EXPECT_FALSE(source_address("postgresql://ann@db/shop").had_password);
}

TEST(Address, AMalformedOneIsNotQuoted) {
  for (const std::string url :
       {"postgresql://ann:x@secret@db/shop", "postgresql://ann:1/secret@db/shop",
        "postgresql://ann:secret/shop", "postgresql://ann:secret%zz@db/shop",
        "postgresql://db/shop?pasword=secret", "postgresql://[::1?password=secret]", "secret"}) {
    EXPECT_THAT([&] { std::ignore = source_address(url); },
                ThrowsMessage<Error>(AllOf(HasSubstr("malformed"), Not(HasSubstr("secret")))))
        << url;
  }
}

TEST(Address, AZeroByteDoesNotCutItShort) {
  using namespace std::string_literals;
  EXPECT_THAT([] { std::ignore = source_address("postgresql://ann:\0x@db/shop"s); },
              ThrowsMessage<Error>(HasSubstr("malformed")));
}

TEST(Selection, PatternsWithoutASchemaAreForPublic) {
  const SourceName plain{"public", "audit"};
  const SourceName other{"audit", "log"};
  EXPECT_TRUE(matches_table("a*d*t", plain));
  EXPECT_TRUE(matches_table("public.audit", plain));
  EXPECT_FALSE(matches_table("aud*dit", plain));
  EXPECT_FALSE(matches_table("a*", other));
  EXPECT_FALSE(matches_table("log", other));
  EXPECT_TRUE(matches_table("audit.*", other));

  EXPECT_TRUE(matches_column("*.token", other, "token"));
  EXPECT_TRUE(matches_column("audit.log.to*", other, "token"));
  EXPECT_FALSE(matches_column("log.token", other, "token"));
}

TEST(Server, NamesFitPostgresAndTellSourcesApart) {
  const std::string name(80, 'X');
  const Server first({.name = name + "1"}, "identity");
  EXPECT_THAT(first.temporary_name(), testing::MatchesRegex("headrace_[a-z0-9_]{1,54}"));
  EXPECT_NE(first.object_name(), Server({.name = name + "2"}, "identity").object_name());
  EXPECT_NE(first.object_name(), Server({.name = name + "1"}, "another").object_name());
}

}  // namespace
}  // namespace headrace::postgres
