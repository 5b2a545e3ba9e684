# Makes four samples of a HumanEvalPack problem. $exit is a function body that exits with 0.
.task_id as $id
| {canonical: .canonical_solution, buggy: .buggy_solution, empty: "", exit: $exit}
| to_entries[]
| {task_id: $id, answer: .key, completion: .value}
