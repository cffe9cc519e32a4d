package keys

// BudgetMarks is the prefix of the keys that say which events about budgets have been stored.
const BudgetMarks Key = GlobalEvents + "budgets/"

// BudgetMark returns the key of the mark of one crossing of a budget.
func BudgetMark(crossing string) Key { return BudgetMarks + Key(crossing) }
