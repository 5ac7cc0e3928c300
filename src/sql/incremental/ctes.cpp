#include <map>

#include <duckdb/parser/expression/subquery_expression.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/query_node/set_operation_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/joinref.hpp>
#include <duckdb/parser/tableref/pivotref.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>

#include "base/text.h"
#include "sql/incremental/stages.h"

namespace tablecast::sql {
namespace {

using namespace duckdb;

// The definitions stay, so that a use which this does not reach keeps its meaning. It then shows in the plan.
class Inliner {
 public:
  // Null for one that must stay as it is.
  using Definitions = std::map<std::string, const CommonTableExpressionInfo*>;

  // A definition that `may_see_outer` columns could find others of their names where it is used.
  void visit(QueryNode& node, Definitions known, bool may_see_outer) {
    for (auto& [name, definition] : node.cte_map.map) {
      const int before = copies_;
      visit(*definition->query->node, known, may_see_outer);
      sizes_[definition.get()] = copies_ - before;
      known[to_lower(name)] = may_see_outer ? nullptr : definition.get();
    }
    const auto visit_value = [&](unique_ptr<ParsedExpression>& value) { visit(value.get(), known); };
    ParsedExpressionIterator::EnumerateQueryNodeModifiers(node, visit_value);
    if (node.type == QueryNodeType::RECURSIVE_CTE_NODE) throw NeedsFullRun("it uses recursion");
    if (node.type == QueryNodeType::SET_OPERATION_NODE) {
      for (auto& child : node.Cast<SetOperationNode>().children) visit(*child, known, may_see_outer);
    }
    if (node.type != QueryNodeType::SELECT_NODE) return;
    auto& select = node.Cast<SelectNode>();
    visit(select.from_table, known, may_see_outer);
    std::ranges::for_each(select.select_list, visit_value);
    std::ranges::for_each(select.groups.group_expressions, visit_value);
    for (auto* value : {&select.where_clause, &select.having, &select.qualify}) visit_value(*value);
  }

 private:
  void visit(ParsedExpression* value, const Definitions& known) {
    if (value == nullptr) return;
    if (value->GetExpressionClass() == ExpressionClass::SUBQUERY) {
      visit(*value->Cast<SubqueryExpression>().subquery->node, known, true);
    }
    ParsedExpressionIterator::EnumerateChildren(*value, [&](ParsedExpression& part) { visit(&part, known); });
  }

  void visit(unique_ptr<TableRef>& from, const Definitions& known, bool may_see_outer) {
    if (from->type == TableReferenceType::SUBQUERY)
      visit(*from->Cast<SubqueryRef>().subquery->node, known, may_see_outer);
    if (from->type == TableReferenceType::PIVOT) visit(from->Cast<PivotRef>().source, known, may_see_outer);
    if (from->type == TableReferenceType::JOIN) {
      auto& join = from->Cast<JoinRef>();
      visit(join.left, known, may_see_outer);
      visit(join.right, known, true);
      visit(join.condition.get(), known);
    }
    if (from->type != TableReferenceType::BASE_TABLE || !from->Cast<BaseTableRef>().schema_name.empty()) return;
    auto& table = from->Cast<BaseTableRef>();
    const auto found = known.find(to_lower(table.table_name));
    // Wherever it is copied to, no CTE can then take its place.
    if (found == known.end()) table.schema_name = own_collection;
    if (found == known.end() || found->second == nullptr) return;
    constexpr int most_copies = 200;  // LIMIT
    copies_ += 1 + sizes_.at(found->second);
    if (copies_ > most_copies) throw NeedsFullRun(formatted("it uses CTEs over {} times", most_copies));
    auto copy = make_uniq<SubqueryRef>(unique_ptr_cast<SQLStatement, SelectStatement>(found->second->query->Copy()),
                                       table.alias.empty() ? table.table_name : table.alias);
    copy->column_name_alias = table.column_name_alias;
    const auto& names = found->second->aliases;
    for (auto i = copy->column_name_alias.size(); i < names.size(); ++i) copy->column_name_alias.push_back(names[i]);
    copy->sample = std::move(table.sample);
    from = std::move(copy);
  }

  int copies_ = 0;
  std::map<const CommonTableExpressionInfo*, int> sizes_;  // The copies within each.
};

}  // namespace

BoundQuery bind_without_ctes(Evaluation& evaluation) {
  Parser parser(evaluation.context().GetParserOptions());
  parser.ParseQuery(evaluation.query().text);
  auto& statement = parser.statements.at(0)->Cast<SelectStatement>();
  Inliner().visit(*statement.node, {}, false);
  return evaluation.bind(statement);
}

}  // namespace tablecast::sql
