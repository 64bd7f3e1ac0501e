"""skill_tool(folder): a tool that lists the folder's Markdown files by their first lines, and loads one on demand."""

from pathlib import Path

from .tools import Tool


def skill_tool(folder: Path) -> Tool:
    """A skill costs one line of the prompt until it is loaded, so that line should say when it helps."""
    skills = {path.stem: path.read_text("utf-8").strip() for path in sorted(folder.glob("*.md"))}
    catalogue = [f"- {name}: {text.splitlines()[0].lstrip('# ')}" for name, text in skills.items() if text]

    def load_skill(name: str) -> str:
        return (
            skills.get(name) or f"Error: there is no skill named {name}. The skills are: {', '.join(skills)}."
        )

    description = "\n".join(["Load the instructions for one kind of work, before you do it.", *catalogue])
    parameters = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    return Tool("load_skill", description, parameters, load_skill)
